//! The ratios of the timed families, as an SVG: a line for each mean, a dot for each workload.

use crate::report::{TIE, Table, Unit, geometric_mean};

const WIDTH: f64 = 940.0;
const LEFT: f64 = 370.0;
const LINE: f64 = 60.0;
const TICKS: [f64; 6] = [0.5, 1.0, 2.0, 4.0, 8.0, 16.0];

fn x(ratio: f64) -> f64 {
    LEFT + (ratio.clamp(0.4, 18.0) / 0.4).ln() / (18.0_f64 / 0.4).ln() * (WIDTH - LEFT - 20.0)
}

pub fn draw(tables: &[Table]) -> String {
    let timed = tables.iter().filter(|table| table.family.unit == Unit::Nanoseconds);
    let timed: Vec<_> = timed.flat_map(Table::means).collect();
    let bottom = 40.0 + LINE * timed.len() as f64;
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{}" font-family="sans-serif" font-size="13">"#,
            bottom + 30.0
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
        r#"<text x="12" y="22" font-weight="bold">keyloft's speed as a multiple of the best peer's, a dot for each workload, a bar for the mean</text>"#.into(),
    ];
    for tick in TICKS {
        let (x, colour) = (x(tick), if tick == 1.0 { "#444" } else { "#ddd" });
        parts.push(format!(r#"<path d="M{x:.0} 40V{bottom}" stroke="{colour}"/>"#));
        parts.push(format!(
            r#"<text x="{x:.0}" y="{}" text-anchor="middle">{tick}x</text>"#,
            bottom + 18.0
        ));
    }
    for (number, (title, ratios)) in timed.iter().enumerate() {
        let (y, mean) = (40.0 + LINE * (number as f64 + 0.5), geometric_mean(ratios));
        parts.push(format!(r#"<text x="12" y="{}">{title}: {mean:.1}x</text>"#, y + 4.0));
        for (dot, &ratio) in ratios.iter().enumerate() {
            let (x, y) = (x(ratio), y + (dot * 3 % 7) as f64 * 6.0 - 18.0);
            let colour = if ratio * TIE < 1.0 { "#d55e00" } else { "#0072b2" };
            parts.push(format!(
                r#"<circle cx="{x:.1}" cy="{y}" r="4" fill="{colour}" fill-opacity=".6"/>"#
            ));
        }
        parts.push(format!(
            r#"<path d="M{:.1} {}v52" stroke="black" stroke-width="2.5"/>"#,
            x(mean),
            y - 26.0
        ));
    }
    parts.join("\n") + "\n</svg>\n"
}
