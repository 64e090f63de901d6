//! The flags and the records of version 0.1, which every later release must take. The files never change.

use crate::workspace::Workspace;

#[test]
fn every_flag_keeps_its_values_and_its_default() {
    let workspace = Workspace::new();
    for line in include_str!("released/flags.txt").lines() {
        let [command, flag, default, values] = line.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        // A flag that takes a value is listed with the `<` that follows it.
        let help = workspace.run(&format!("{command} --help")).0.replace("\n          ", " ");
        let start = if flag.ends_with('<') { flag.to_owned() } else { format!("{flag} ") };
        let about = help.lines().find(|about| about.trim_start().starts_with(&start));
        let about = about.unwrap_or_else(|| panic!("{command} has lost {flag}"));
        assert!(about.contains(default), "{line}: {about}");
        let now = about.split_once("[possible values: ").map_or("", |(_, list)| list);
        assert!(values.split_whitespace().all(|value| now.split([',', ' ', ']']).any(|kept| kept == value)), "{line}");
    }
}

#[test]
fn a_record_of_flags_serves_as_a_recipe() {
    let workspace = Workspace::new();
    for line in include_str!("released/records.txt").lines() {
        let (flags, record) = line.split_once(" | ").unwrap();
        workspace.write("old.vol.info", &format!("! radonite {record}\n"));
        workspace.refuse("reconstruct --recipe old.vol -o c.npy", "give INPUT");
        workspace.run("reconstruct scan.toml --recipe old.vol -o a.tif --overwrite");
        workspace.run(&format!("reconstruct scan.toml -o b.tif --overwrite {flags}"));
        assert_eq!(workspace.load("a.tif"), workspace.load("b.tif"), "{flags}");
    }
}
