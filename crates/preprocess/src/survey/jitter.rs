//! Views that jump from side to side.

use ndarray::{Array2, ArrayView2, Axis, s};

/// The root mean square, in columns, of the shifts that a sinogram's lines have against their neighbours, if its two
/// sides agree about them. Noise and a sample's own motion differ between the sides.
///
/// `numbers` has the view of each line. Only evenly spaced ones are compared.
pub fn jitter(sinogram: ArrayView2<'_, f32>, numbers: &[usize]) -> Option<f64> {
    const FEWEST_LINES: usize = 24;
    const LEAST_AGREEMENT: f64 = 0.7;
    let (lines, columns) = sinogram.dim();
    let width = (columns / 40).max(3);
    if lines < FEWEST_LINES || columns < 8 * width {
        return None;
    }
    let smooth = Array2::from_shape_fn([lines, columns - width], |(line, column)| {
        sinogram.slice(s![line, column..column + width]).sum() / width as f32
    });
    // Slopes, so that a beam that flickers plays no part.
    let across = |values: &Array2<f32>| {
        (&values.slice(s![.., width..]) - &values.slice(s![.., ..values.ncols() - width])) / width as f32
    };
    let slopes = across(&smooth);
    let (bends, slopes) = (across(&slopes), slopes.slice(s![.., width / 2..]));
    let energy = bends.pow2().sum_axis(Axis(0));
    let before = energy.iter().scan(0.0, |sum, more| Some(std::mem::replace(sum, *sum + more)));
    let split = before.filter(|&sum| sum < energy.sum() / 2.0).count();

    let past_neighbours = |line: usize| {
        [0..split, split..energy.len()].map(|side| {
            let (mut pull, mut hold) = (0.0, f64::MIN_POSITIVE);
            for column in side {
                let bend =
                    f64::from(bends[[line - 1, column]] + 2.0 * bends[[line, column]] + bends[[line + 1, column]])
                        / 4.0;
                pull += bend
                    * f64::from(
                        slopes[[line - 1, column]].midpoint(slopes[[line + 1, column]]) - slopes[[line, column]],
                    );
                hold += bend * bend;
            }
            (pull / hold).clamp(-(width as f64), width as f64)
        })
    };
    let shifts: Vec<[f64; 2]> = (1..lines - 1).map(past_neighbours).collect();
    let is_even = |run: &[usize]| run.windows(3).all(|three| three[1] - three[0] == three[2] - three[1]);
    let runs = shifts.windows(3).zip(numbers.windows(5)).filter(|(_, numbers)| is_even(numbers));
    let jumps: Vec<_> =
        runs.map(|(three, _)| [0, 1].map(|side| three[1][side] - three[0][side].midpoint(three[2][side]))).collect();
    let mean = |a: usize, b: usize| jumps.iter().map(|jump| jump[a] * jump[b]).sum::<f64>() / jumps.len() as f64;
    // Signs, since one odd view must not decide.
    let alike = jumps.iter().filter(|[left, right]| left * right > 0.0).count() as f64 / jumps.len() as f64;
    let agrees = mean(0, 1) > LEAST_AGREEMENT * (mean(0, 0) * mean(1, 1)).sqrt() && alike > LEAST_AGREEMENT;
    // A fourth difference, over four, has this many times the variance of what it is taken of.
    (jumps.len() >= FEWEST_LINES && agrees).then(|| (mean(0, 1) / (70.0 / 16.0)).sqrt())
}
