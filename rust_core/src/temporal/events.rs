//! What happens to objects: they appear, stop and leave, and they enter, exit and cross the user's zones.

use super::objects::Object;
use crate::boxes::Rect;
use crate::boxes::polygon::{self, Point};
use crate::error::{Result, require};

pub const MAX_ZONES: usize = 100;
pub const MAX_ZONE_POINTS: usize = 1000;
/// Seconds inside or outside a polygon before that counts.
const DWELL: f32 = 0.33;
/// An object has left a polygon or passed a line once it is clear of it by this share of its box's mean side.
const CLEARANCE: f32 = 0.12;
const STOPPED_AFTER: f32 = 10.0;

/// A polygon, or with two points a line, in the pixels of the upright input.
#[derive(Clone, Debug)]
pub struct Zone {
    /// For messages. Events name a zone by its place in the list.
    pub name: String,
    /// Each x and y.
    pub points: Vec<[f32; 2]>,
}

/// An object is where the middle of its box's lower edge is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// Its track is confirmed.
    Appeared,
    /// Its track has ended.
    Left,
    /// It has been inside this polygon for a third of a second.
    Entered(usize),
    /// It has been outside for as long, or is about to leave.
    Exited(usize),
    /// It has passed this line, to the right or else the left as seen from the line's first point.
    Crossed(usize, bool),
    /// It had been moving, and has stood for ten seconds.
    Stopped,
}

/// Something that happened to an object in this frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// The object's.
    pub id: i64,
    /// Where it was last seen, in the upright picture's pixels.
    pub rect: Rect,
}

/// An object's relation to one zone.
#[derive(Clone, Copy, Default)]
struct Relation {
    inside: bool,
    /// Seconds for which it has been on the other side of a polygon's outline.
    contrary: f32,
    /// Whether it was last clear of a line on the right, and whether it last met the line between its ends.
    on_right: Option<bool>,
    through: bool,
}

struct Life {
    id: i64,
    rect: Rect,
    foot: Point,
    relations: Vec<Relation>,
}

#[derive(Default)]
pub struct Watcher {
    zones: Vec<Zone>,
    lives: Vec<Life>,
    /// Those of the last frame.
    pub events: Vec<Event>,
    /// For each zone, how many have entered it and not exited.
    pub counts: Vec<u32>,
}

impl Watcher {
    pub fn new(zones: Vec<Zone>) -> Result<Self> {
        let points: usize = zones.iter().map(|zone| zone.points.len()).sum();
        require(
            zones.len() <= MAX_ZONES && points <= MAX_ZONE_POINTS,
            format_args!("there can be {MAX_ZONES} zones at most, with {MAX_ZONE_POINTS} points in all"),
        )?;
        for Zone { name, points } in &zones {
            let valid = if let [from, to] = points[..] { from != to } else { polygon::has_area(points) };
            let rule = "two different points for a line, or three that are not in one line for a polygon";
            require(valid, format_args!("the zone {name} needs {rule}"))?;
        }
        Ok(Self { counts: vec![0; zones.len()], zones, ..Self::default() })
    }

    /// `scale` brings working pixels to those of the `frame`.
    pub fn watch(&mut self, objects: &mut [Object], scale: [f32; 2], frame: [f32; 2], seconds: f32) {
        self.end_all_but(objects);
        let Self { zones, lives, events, counts } = self;
        let in_frame = |rect: Rect| rect.scaled(scale).within(frame);
        // Just inside the picture, so that a zone along its lower edge holds a box that the edge cuts off.
        let foot_of = |rect: Rect| [rect.centre()[0], rect.y2.min(frame[1] - 1.5)];
        for object in objects.iter_mut().filter(|object| object.unseen == 0.0) {
            let (Some(id), rect) = (object.id, in_frame(object.rect)) else { continue };
            let mut report = |kind| events.push(Event { kind, id, rect });
            let place = lives.iter().position(|life| life.id == id).unwrap_or_else(|| {
                report(EventKind::Appeared);
                // From where it was first sighted, since it may have passed a line before it was confirmed.
                let foot = foot_of(in_frame(object.origin));
                let side = |zone: &Zone| polygon::locate([zone.points[0], zone.points[1]], foot).1;
                let on_right = |zone| (side(zone).abs() > clearance(rect)).then(|| side(zone) > 0.0);
                let relations =
                    zones.iter().map(|zone| Relation { on_right: on_right(zone), ..Relation::default() });
                lives.push(Life { id, rect, foot, relations: relations.collect() });
                lives.len() - 1
            });
            let (life, foot) = (&mut lives[place], foot_of(rect));
            for (number, (zone, relation)) in zones.iter().zip(&mut life.relations).enumerate() {
                if let [from, to] = zone.points[..] {
                    let crossed = relation.pass([from, to], [life.foot, foot], clearance(rect));
                    crossed.inspect(|&rightwards| report(EventKind::Crossed(number, rightwards)));
                } else if relation.flips(&zone.points, foot, clearance(rect), seconds) {
                    counts[number] = if relation.inside { counts[number] + 1 } else { counts[number] - 1 };
                    report(if relation.inside {
                        EventKind::Entered(number)
                    } else {
                        EventKind::Exited(number)
                    });
                }
            }
            (life.rect, life.foot) = (rect, foot);
            if object.travel.standing >= STOPPED_AFTER && object.travel.settled() {
                report(EventKind::Stopped);
            }
        }
    }

    /// Ends the life of every object that is not among these.
    pub fn end_all_but(&mut self, objects: &[Object]) {
        let is_gone = |life: &mut Life| objects.iter().all(|object| object.id != Some(life.id));
        for Life { id, rect, foot, relations } in self.lives.extract_if(.., is_gone) {
            let mut report = |kind| self.events.push(Event { kind, id, rect });
            for (number, (zone, mut relation)) in self.zones.iter().zip(relations).enumerate() {
                // A line by the picture's edge leaves no room to get clear of it.
                if let [from, to] = zone.points[..]
                    && let Some(rightwards) = relation.pass([from, to], [foot; 2], 0.3 * clearance(rect))
                {
                    report(EventKind::Crossed(number, rightwards));
                } else if relation.inside {
                    self.counts[number] -= 1;
                    report(EventKind::Exited(number));
                }
            }
            report(EventKind::Left);
        }
    }
}

fn clearance(rect: Rect) -> f32 {
    CLEARANCE * 0.5 * (rect.width() + rect.height())
}

impl Relation {
    /// Whether it has now entered or exited.
    fn flips(&mut self, outline: &[Point], foot: Point, clearance: f32, seconds: f32) -> bool {
        let is_contrary = polygon::contains(outline, foot) != self.inside;
        // The step in which it went over counts half.
        let added = if self.contrary > 0.0 { seconds } else { 0.5 * seconds };
        self.contrary = if is_contrary { self.contrary + added } else { 0.0 };
        let flips = self.contrary >= DWELL
            && !(self.inside && polygon::distance_to_outline(outline, foot) < clearance);
        if flips {
            (self.inside, self.contrary) = (!self.inside, 0.0);
        }
        flips
    }

    /// Whether it has now crossed to the right or to the left, if it has.
    fn pass(&mut self, line: [Point; 2], path: [Point; 2], clearance: f32) -> Option<bool> {
        let [(along_before, before), (along, side)] = path.map(|point| polygon::locate(line, point));
        if (before > 0.0) != (side > 0.0) {
            self.through =
                (0.0..=1.0).contains(&(along_before + (along - along_before) * before / (before - side)));
        }
        let on_right = (side.abs() > clearance).then_some(side > 0.0)?;
        (self.on_right.replace(on_right) == Some(!on_right) && self.through).then_some(on_right)
    }
}
