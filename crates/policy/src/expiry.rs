//! When to warn that a token is about to expire.

use jiff::civil::Date;

/// People are told again when this few days are left.
const WARNINGS: [i32; 3] = [1, 3, 14];

/// Which of the warnings is due, as its number of days; none while the day is far off.
pub fn warning(expires_on: Date, today: Date) -> Option<i32> {
    WARNINGS.into_iter().find(|days| (expires_on - today).get_days() <= *days)
}
