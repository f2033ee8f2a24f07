//! How a job's nodes tell each other from anything else on the network. Each side proves that it
//! knows the job's key, for a challenge that the other has just made up.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use super::token::{self, TokenFiles};
use super::venue::Venue;
use crate::model::Result;

const GREETING: &[u8; 10] = b"moonwarp 2";
const TO_GREET: Duration = Duration::from_secs(3);
const TO_ANSWER: Duration = Duration::from_secs(10);

/// The hub's side.
pub struct Door {
    key: blake3::Hash,
    /// Names the files that hold the token, or is 0.
    label: u128,
}

fn key(venue: &Venue, token: &str) -> blake3::Hash {
    let step = venue.rules.step.as_ref().map(|step| (step.job, step.step));
    blake3::hash(format!("{token:?} {:?} {step:?}", venue.rules.identity).as_bytes())
}

fn proof(key: blake3::Hash, side: &[u8], challenges: [[u8; 16]; 2]) -> blake3::Hash {
    blake3::keyed_hash(key.as_bytes(), &[side, challenges.as_flattened()].concat())
}

fn challenge() -> io::Result<[u8; 16]> {
    let random = blake3::hash(token::random().map_err(io::Error::other)?.as_bytes());
    Ok(std::array::from_fn(|at| random.as_bytes()[at]))
}

fn read<const N: usize>(mut stream: &TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).map(|()| bytes)
}

impl Door {
    pub fn new(venue: &Venue) -> Result<(Self, Option<TokenFiles>)> {
        if !token::needs_files(venue.nodes.max) {
            return Ok((
                Self { key: key(venue, &token::given().unwrap_or_default()), label: 0 },
                None,
            ));
        }
        let (token, label) = (token::random()?, challenge().map_or(1, u128::from_be_bytes));
        Ok((Self { key: key(venue, &token), label }, Some(TokenFiles::write(label, &token)?)))
    }

    pub fn admit(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(TO_ANSWER))?;
        let own = challenge()?;
        stream.write_all(&[&GREETING[..], &self.label.to_be_bytes(), &own].concat())?;
        let challenges = [own, read(stream)?];
        if proof(self.key, b"node", challenges) != read::<32>(stream)? {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        stream.write_all(proof(self.key, b"hub", challenges).as_bytes())
    }
}

/// A node's side.
pub fn knock(address: SocketAddr, venue: &Venue) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect_timeout(&address, TO_GREET)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TO_GREET))?;
    if !read(&stream).is_ok_and(|greeting| greeting == *GREETING) {
        return Err(io::Error::other("what listens there is not this release of moonwarp"));
    }
    let token = match (u128::from_be_bytes(read(&stream)?), token::given()) {
        (_, Some(token)) => token,
        (0, None) if !token::needs_files(venue.nodes.max) => String::new(),
        (label, None) => token::read(label)?,
    };
    let (key, challenges) = (key(venue, &token), [read(&stream)?, challenge()?]);
    stream.write_all(&[&challenges[1][..], proof(key, b"node", challenges).as_bytes()].concat())?;
    stream.set_read_timeout(Some(TO_ANSWER))?;
    match read::<32>(&stream) {
        Ok(answer) if proof(key, b"hub", challenges) == answer => Ok(stream),
        _ => Err(io::Error::other(format!(
            "the job there has another --rdzv-id, run or {}",
            token::VARIABLE
        ))),
    }
}
