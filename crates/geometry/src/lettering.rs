//! Figures and a few letters, three dots wide, for the labels of pictures.

use ndarray::ArrayViewMut2;

/// In dots: a glyph and the space before it.
const GLYPH_WIDTH: usize = 4;

/// Five rows of three dots, an octal digit a row. What it lacks is a space.
fn glyph(character: char) -> u32 {
    const DIGITS: [u32; 10] =
        [0o75557, 0o26227, 0o71747, 0o71717, 0o55711, 0o74717, 0o74757, 0o71122, 0o75757, 0o75717];
    match character {
        '.' => 0o00002,
        '-' => 0o00700,
        '/' => 0o11244,
        'c' => 0o00747,
        'e' => 0o25743,
        'm' => 0o00775,
        'n' => 0o00655,
        'p' => 0o06564,
        'u' => 0o00557,
        'x' => 0o00525,
        'X' => 0o55255,
        'Y' => 0o55222,
        'Z' => 0o71247,
        _ => character.to_digit(10).map_or(0, |digit| DIGITS[digit as usize]),
    }
}

/// The `[rows, columns]` of dots that a label of so many characters takes, with a dot of space around it.
pub fn label_size(characters: usize) -> [usize; 2] {
    [7, GLYPH_WIDTH * characters + 1]
}

/// Fills an area with a label: white on black, or else inverted. A dot is `dot` pixels wide.
pub fn write_label(mut area: ArrayViewMut2<'_, u8>, text: &str, dot: usize, is_inverted: bool) {
    let glyphs: Vec<u32> = text.chars().map(glyph).collect();
    for ((row, column), grey) in area.indexed_iter_mut() {
        let (y, x) = (row / dot, column / dot);
        let is_in_glyph = (1..=5).contains(&y) && x % GLYPH_WIDTH > 0;
        let has_dot = |glyph: &u32| (glyph >> (3 * (5 - y) + 3 - x % GLYPH_WIDTH)) & 1 == 1;
        let is_ink = is_in_glyph && glyphs.get(x / GLYPH_WIDTH).is_some_and(has_dot);
        *grey = if is_ink == is_inverted { 0 } else { 255 };
    }
}

/// A number in at most this many significant digits, and no more characters than it needs.
pub fn rounded(number: f64, digits: usize) -> String {
    let number: f64 = format!("{number:.*e}", digits - 1).parse().unwrap_or(number);
    if number == 0.0 || (1e-4..1e7).contains(&number.abs()) {
        (number + 0.0).to_string()
    } else {
        format!("{number:e}")
    }
}
