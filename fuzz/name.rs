//! Device names.

use moonwarp::fuzzed::{DeviceId, DeviceKind, Name, Pattern};

pub fn check(text: &str) {
    match text.parse() {
        Err(error) => assert!(error.message.contains(text), "a refusal quotes the name"),
        Ok(Name::Short(kind, index)) => {
            let device = DeviceId { kind, index: index.unwrap_or(0) };
            assert_eq!(parsed(&device.to_string()), Name::Short(kind, Some(device.index)));
            assert!(Pattern::of(kind, index).matches(device));
            let Name::TensorFlow(full) = parsed(&device.full_name()) else { panic!("not whole") };
            assert!(full.names_one_device() && full.matches(device));
        }
        Ok(Name::Uuid(digits)) => assert_eq!(parsed(&format!("GPU-{digits}")), Name::Uuid(digits)),
        Ok(Name::TensorFlow(pattern)) => {
            let of_kind = |kind| (0..4).map(move |index| DeviceId { kind, index });
            let all = of_kind(DeviceKind::Gpu).chain(of_kind(DeviceKind::Cpu));
            let matched = all.filter(|device| pattern.matches(*device)).count();
            assert!(matched <= 1 || !pattern.names_one_device());
        }
    }
}

fn parsed(text: &str) -> Name {
    text.parse().unwrap()
}
