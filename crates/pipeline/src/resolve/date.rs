//! The date in a record.

const SECONDS_PER_DAY: u64 = 24 * 60 * 60;

/// A Unix time as ISO 8601 writes it, in UTC.
pub(super) fn in_utc(seconds: u64) -> String {
    let (mut days, time) = (seconds / SECONDS_PER_DAY, seconds % SECONDS_PER_DAY);
    let (mut year, mut month) = (1970, 1);
    while days >= days_in(year, month) {
        days -= days_in(year, month);
        (year, month) = if month == 12 { (year + 1, 1) } else { (year, month + 1) };
    }
    format!("{year}-{month:02}-{:02}T{:02}:{:02}:{:02}Z", days + 1, time / 3600, time / 60 % 60, time % 60)
}

fn days_in(year: u64, month: u64) -> u64 {
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    match month {
        2 => 28 + u64::from(is_leap),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[test]
fn leap_days_fall_where_the_calendar_has_them() {
    assert_eq!(in_utc(0), "1970-01-01T00:00:00Z");
    assert_eq!(in_utc(951_868_799), "2000-02-29T23:59:59Z");
    assert_eq!(in_utc(1_700_000_000), "2023-11-14T22:13:20Z");
    assert_eq!(in_utc(4_107_542_400), "2100-03-01T00:00:00Z");
}
