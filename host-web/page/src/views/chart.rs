//! Draws plotters' charts as the page's own SVG nodes. A colour stands for a class, so that the style sheet
//! can follow the light or dark theme and give each line its dashes.

use std::cell::RefCell;
use std::convert::Infallible;

use gloo::events::EventListener;
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingErrorKind};
use web_sys::Element;
use yew::prelude::*;

const CLASSES: [&str; 12] = [
    "axis",
    "grid",
    "steady",
    "brake-limit",
    "line-0",
    "line-1",
    "line-2",
    "line-3",
    "line-4",
    "line-5",
    "line-6",
    "line-7",
];
pub const AXIS: RGBColor = RGBColor(0, 0, 0);
pub const GRID: RGBColor = RGBColor(1, 0, 0);
pub const STEADY: RGBColor = RGBColor(2, 0, 0);
pub const BRAKE: RGBColor = RGBColor(3, 0, 0);
const FIRST_LINE: usize = 4;

/// Left of a plot, for the labels of its axis. The style sheet lines the sliders up with it.
pub const GUTTER: i32 = 48;

pub type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<Infallible>>;
type Done = Result<(), DrawingErrorKind<Infallible>>;

/// The colour and the class of a chart's nth line.
pub fn line(index: usize) -> (RGBColor, &'static str) {
    let at = FIRST_LINE + index % (CLASSES.len() - FIRST_LINE);
    (RGBColor(u8::try_from(at).unwrap_or(0), 0, 0), CLASSES[at])
}

/// The unit in which sizes up to `most` give round ticks, and its name.
pub fn unit(most: f64) -> (f64, &'static str) {
    let units = [(50, "Pi"), (40, "Ti"), (30, "Gi")].map(|(power, name)| (2_f64.powi(power), name));
    units.into_iter().find(|(size, _)| most >= 1.25 * size).unwrap_or((1_048_576.0, "Mi"))
}

/// A tick's label, with no digits from rounding.
pub fn tick(value: f64, unit: &str) -> String {
    if value == 0.0 { "0".into() } else { format!("{}{unit}", (value * 100.0).round() / 100.0) }
}

/// The width of an element in pixels, kept up to date. A chart is drawn to it, so that its text never shrinks.
#[hook]
pub fn use_width(element: &NodeRef) -> u32 {
    let width = use_state_eq(|| 720);
    let setter = width.setter();
    use_effect_with(element.clone(), move |element| {
        let element = element.clone();
        let measure = move || {
            let pixels =
                element.cast::<Element>().and_then(|element| u32::try_from(element.client_width()).ok());
            setter.set(pixels.unwrap_or(0).max(240));
        };
        measure();
        let listener = EventListener::new(&gloo::utils::window(), "resize", move |_| measure());
        move || drop(listener)
    });
    *width
}

/// What plotters draws, under what `draw` itself returns.
pub fn chart(
    size: (u32, u32),
    label: &str,
    draw: impl FnOnce(&DrawingArea<Backend, Shift>) -> Drawn<Html>,
) -> Html {
    let nodes = RefCell::default();
    let marks = draw(&Backend { size, nodes: &nodes }.into_drawing_area()).unwrap_or_default();
    html! {
        <svg class="chart" width={size.0.to_string()} height={size.1.to_string()} role="img" aria-label={label.to_owned()}>
            <g>{for nodes.take()}</g>{marks}
        </svg>
    }
}

/// A plot from zero, with its axes drawn. Each is given by its largest value and its unit.
pub fn axes<'a, 'b>(
    area: &'a DrawingArea<Backend<'b>, Shift>,
    (right, x_unit): (f64, &str),
    (top, y_unit): (f64, &str),
) -> Drawn<ChartContext<'a, Backend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>> {
    let mut plot = ChartBuilder::on(area)
        .margin_top(8)
        .margin_right(12)
        .x_label_area_size(26)
        .y_label_area_size(GUTTER)
        .build_cartesian_2d(0.0..right, 0.0..top * 1.05)?;
    let mut mesh = plot.configure_mesh();
    mesh.disable_x_mesh()
        .max_light_lines(0)
        .x_labels(area.dim_in_pixel().0 as usize / 70)
        .y_labels(6)
        .axis_style(AXIS)
        .bold_line_style(GRID);
    mesh.x_label_formatter(&|value| tick(*value, x_unit))
        .y_label_formatter(&|value| tick(*value, y_unit))
        .draw()?;
    Ok(plot)
}

/// A piece of a line, for a legend.
pub fn sample(class: Option<&'static str>) -> Html {
    html! { <svg class="swatch stroke" aria-hidden="true">if class.is_some() { <polyline {class} points="0,6 28,6"/> }</svg> }
}

pub struct Backend<'a> {
    size: (u32, u32),
    nodes: &'a RefCell<Vec<Html>>,
}

impl DrawingBackend for Backend<'_> {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        self.size
    }

    fn ensure_prepared(&mut self) -> Done {
        Ok(())
    }

    fn present(&mut self) -> Done {
        Ok(())
    }

    fn draw_pixel(&mut self, point: BackendCoord, color: BackendColor) -> Done {
        self.draw_line(point, (point.0 + 1, point.1), &color)
    }

    fn draw_line<S: BackendStyle>(&mut self, from: BackendCoord, to: BackendCoord, style: &S) -> Done {
        self.draw_path([from, to], style)
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        path: I,
        style: &S,
    ) -> Done {
        let points: String = path.into_iter().map(|(x, y)| format!("{x},{y} ")).collect();
        let class = CLASSES.get(usize::from(style.color().rgb.0)).copied();
        self.nodes.borrow_mut().push(html! { <polyline {class} {points}/> });
        Ok(())
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, (x, y): BackendCoord) -> Done {
        let anchor = match style.anchor().h_pos {
            HPos::Left => "start",
            HPos::Center => "middle",
            HPos::Right => "end",
        };
        let dy = match style.anchor().v_pos {
            VPos::Top => "0.8em",
            VPos::Center => "0.35em",
            VPos::Bottom => "0",
        };
        self.nodes.borrow_mut().push(
            html! { <text x={x.to_string()} y={y.to_string()} {dy} text-anchor={anchor}>{text}</text> },
        );
        Ok(())
    }

    fn estimate_text_size<S: BackendTextStyle>(
        &self,
        text: &str,
        _: &S,
    ) -> Result<(u32, u32), DrawingErrorKind<Infallible>> {
        Ok((u32::try_from(text.len() * 7).unwrap_or(0), 12))
    }
}
