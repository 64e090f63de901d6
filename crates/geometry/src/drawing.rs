//! A scan and a grid as SVG: from above, from the side, and at a slant.

use crate::detector::middle;
use crate::lettering::rounded;
use crate::orbit::extremes;
use crate::{Beam, Grid, Scan, Vector, View};

const PANEL: f64 = 300.0;
const MARGIN: f64 = 24.0;

/// The most sources that are marked, and the further views whose detectors are.
const MOST_SOURCES: usize = 240;
const FAINT_VIEWS: usize = 5;

const VOLUME: &str = r##"stroke="#2a9d5c""##;
const DETECTOR: &str = r##"stroke="#1f6fd0" stroke-width="2""##;
const FAINT_DETECTOR: &str = r##"stroke="#1f6fd0" opacity="0.25""##;
const RAYS: &str = r##"stroke="#e08a00" opacity="0.7""##;
const SOURCES: &str = r##"stroke="#d03030" stroke-width="2" stroke-linecap="round""##;
const FIRST_SOURCE: &str = r##"stroke="#d03030" stroke-width="7" stroke-linecap="round""##;
const FIRST_PIXEL: &str = r##"stroke="#1f6fd0" stroke-width="7" stroke-linecap="round""##;

/// Lines through points of the world, with their style. A line of one point is a dot.
type Figure = (&'static str, Vec<Vec<Vector>>);

impl Grid {
    /// A picture of its box.
    pub fn to_svg(&self) -> String {
        let [z, y, x] = self.shape();
        picture(&[self.figure()], &format!("{z} × {y} × {x} voxels"))
    }

    fn figure(&self) -> Figure {
        let (first, steps) = self.lattice();
        let reach = |bits: usize, axis: usize| ((bits >> axis & 1) * self.shape()[2 - axis]) as f64 - 0.5;
        let corner = |bits: usize| (0..3).fold(first, |point, axis| point + reach(bits, axis) * steps[axis]);
        let edges = (0..8).flat_map(|bits| {
            [1, 2, 4].into_iter().filter(move |bit| bits & bit == 0).map(move |bit| [bits, bits | bit])
        });
        (VOLUME, edges.map(|ends| ends.map(corner).into()).collect())
    }
}

impl Scan {
    /// A picture of the sources, of the first view with its rays and its first pixel, of some other detectors, and of a grid.
    pub fn to_svg(&self, grid: &Grid) -> String {
        let ([count, rows, columns], is_cone) = (self.shape(), self.beam == Beam::Cone);
        let lengths = Vector::from_fn(|axis, _| grid.shape()[axis] as f64 * grid.voxel_size()[axis]);
        // A parallel beam's detector may lie anywhere along its rays.
        let away =
            |view: &View| if is_cone { Vector::zeros() } else { -0.8 * lengths.norm() * view.source.normalize() };
        let source = |view: &View, pixel: Vector| if is_cone { view.source } else { pixel - 2.0 * away(view) };
        let at = |view: &View, [down, across]: [f64; 2]| {
            view.pixel([rows, columns], middle(rows) + down * rows as f64, middle(columns) + across * columns as f64)
                + away(view)
        };
        let outline = |view: &View| {
            let edge = |down: f64| (-4..=4).map(move |step| [down, -down * f64::from(step) / 4.0]);
            edge(-0.5).chain(edge(0.5)).chain([[-0.5; 2]]).map(|place| at(view, place)).collect()
        };
        let (first, corners) = (&self.views[0], [[-0.5, -0.5], [-0.5, 0.5], [0.5, -0.5], [0.5, 0.5]]);
        let middle_source = |view: &View| vec![source(view, at(view, [0.0; 2]))];
        let figures = [
            (
                FAINT_DETECTOR,
                (1..=FAINT_VIEWS).map(|part| outline(&self.views[part * count / (FAINT_VIEWS + 1)])).collect(),
            ),
            (SOURCES, self.views.iter().step_by(count.div_ceil(MOST_SOURCES)).map(middle_source).collect()),
            (RAYS, corners.map(|corner| vec![source(first, at(first, corner)), at(first, corner)]).into()),
            grid.figure(),
            (DETECTOR, vec![outline(first)]),
            (FIRST_PIXEL, vec![vec![at(first, corners[0])]]),
            (FIRST_SOURCE, vec![middle_source(first)]),
        ];
        let [z, y, x] = grid.shape();
        picture(
            &figures,
            &format!("{} beam, {count} views of {rows} × {columns} pixels; {z} × {y} × {x} voxels", self.beam),
        )
    }
}

fn picture(figures: &[Figure], caption: &str) -> String {
    let (right, up) = (Vector::new(0.8, 0.6, 0.0), Vector::new(-0.24, 0.32, 0.84f64.sqrt()));
    let sights = [
        ("x right, y up", [Vector::x(), Vector::y()]),
        ("y right, z up", [Vector::y(), Vector::z()]),
        ("at a slant", [right, up]),
    ];
    let points = || figures.iter().flat_map(|(_, lines)| lines).flatten();
    let limits = |along: Vector| extremes(points().map(|point| point.dot(&along)));
    let span =
        sights.iter().flat_map(|(_, axes)| axes.map(limits)).fold(0.0, |span, [low, high]| f64::max(span, high - low));
    let (scale, width, height) = ((PANEL - 2.0 * MARGIN) / span, 3.0 * PANEL, PANEL + MARGIN);
    let mut parts = vec![format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>"#
    )];
    for (index, (name, axes)) in sights.into_iter().enumerate() {
        let (left, middles) = (index as f64 * PANEL, axes.map(|axis| limits(axis).iter().sum::<f64>() / 2.0));
        let place = |point: &Vector| {
            let [x, y] = [0, 1].map(|axis| scale * (point.dot(&axes[axis]) - middles[axis]));
            format!("{:.1} {:.1}", left + PANEL / 2.0 + x, PANEL / 2.0 - y)
        };
        for (style, lines) in figures {
            let path: String = lines
                .iter()
                .map(|line| format!("M{}h0", line.iter().map(place).collect::<Vec<_>>().join("L")))
                .collect();
            parts.push(format!(r#"<path fill="none" {style} d="{path}"/>"#));
        }
        parts.push(format!(r#"<text x="{}" y="14">{name}</text>"#, left + MARGIN));
    }
    let (length, floor) = (10f64.powf((span / 2.0).log10().floor()), PANEL + MARGIN / 2.0);
    parts.push(format!(
        r#"<text x="{MARGIN}" y="{floor}">{caption}</text><path stroke="black" stroke-width="2" d="M{} {}h{:.1}"/><text x="{}" y="{floor}" text-anchor="end">{}</text></svg>"#,
        2.0 * PANEL + MARGIN,
        floor - 4.0,
        scale * length,
        2.0 * PANEL + MARGIN - 6.0,
        rounded(length, 1)
    ));
    parts.join("\n") + "\n"
}
