//! The order in which blocks are sanitized, until the budget ends.

/// Every block's rank once: the first and the last, the grid's other corners, and then the rest,
/// spread evenly at every length.
pub fn ranks(grid: [u32; 3]) -> impl Iterator<Item = u64> {
    let [x, y, z] = grid.map(u64::from);
    let count = x * y * z;
    let far = [x - 1, (y - 1) * x, (z - 1) * x * y];
    let mut corners = Vec::new();
    for sides in [0b000, 0b111, 0b001, 0b010, 0b100, 0b011, 0b101, 0b110] {
        let rank: u64 = (0..3).filter(|axis| sides >> axis & 1 == 1).map(|axis| far[axis]).sum();
        if !corners.contains(&rank) {
            corners.push(rank);
        }
    }
    // Steps of the golden ratio favour no remainder, so odd and even blocks both come early.
    let golden = (count as f64 * 0.618) as u64;
    let stride = (golden..).find(|&stride| are_coprime(stride, count)).unwrap_or(1);
    let rest = std::iter::successors(Some(0), move |rank| Some((rank + stride) % count));
    corners.clone().into_iter().chain(
        (0..count).zip(rest).map(|(_, rank)| rank).filter(move |rank| !corners.contains(rank)),
    )
}

fn are_coprime(a: u64, b: u64) -> bool {
    if b == 0 { a == 1 } else { are_coprime(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::ranks;

    #[test]
    fn every_block_comes_once_and_the_corners_first() {
        for grid in [[1, 1, 1], [2, 1, 1], [100, 1, 1], [6, 4, 1], [3, 5, 7]] {
            let mut all: Vec<_> = ranks(grid).collect();
            all.sort();
            assert!(all.into_iter().eq(0..grid.iter().product::<u32>().into()), "{grid:?}");
        }
        assert!(ranks([6, 4, 1]).take(4).eq([0, 23, 5, 18]));
    }
}
