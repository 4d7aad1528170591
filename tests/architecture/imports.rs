//! Follows each path to the module that defines it, and finds the circles among siblings.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::modules::{Crate, Segments};

/// Imports may lead back to themselves, as two globs of each other do.
const MOST_HOPS: u32 = 8;

/// From a module to the siblings that it uses, each with one place that does.
type Edges = BTreeMap<Segments, BTreeMap<Segments, String>>;

enum Target {
    Module(Segments),
    /// Something that this module defines.
    ItemOf(Segments),
    /// This module has it from a macro or from another crate, if at all.
    UnknownTo(Segments),
}

/// Each circle as a line, followed by one for each of its imports. Every module that is in a circle is in one of these.
pub fn circles(all: &Crate) -> Vec<String> {
    let (edges, mut named, mut circles) = (edges(all), BTreeSet::new(), vec![]);
    for start in edges.keys() {
        let Some(circle) = shortest_circle(&edges, start).filter(|_| !named.contains(start)) else { continue };
        let names: Vec<_> = circle.iter().map(|module| module.join("::")).collect();
        let places: String = circle.windows(2).map(|pair| format!("\n  {}", edges[pair[0]][pair[1]])).collect();
        circles.push(names.join(" -> ") + &places);
        named.extend(circle);
    }
    circles
}

fn edges(all: &Crate) -> Edges {
    let mut edges = Edges::new();
    for (from, module) in &all.0 {
        // A path also uses the modules that it only passes through.
        for (path, end) in module.mentioned.iter().flat_map(|path| (1..=path.len()).map(move |end| (path, end))) {
            let (Target::Module(to) | Target::ItemOf(to) | Target::UnknownTo(to)) =
                resolve(all, from, &path[..end], MOST_HOPS);
            // With no fork, one of the two is within the other.
            let Some(fork) = from.iter().zip(&to).position(|(ours, theirs)| ours != theirs) else { continue };
            let place = || format!("{} uses {}", module.file.display(), path.join("::"));
            edges.entry(from[..=fork].to_vec()).or_default().entry(to[..=fork].to_vec()).or_insert_with(place);
        }
    }
    edges
}

fn resolve(all: &Crate, from: &[String], path: &[String], hops: u32) -> Target {
    let mut at = from.to_vec();
    for segment in path {
        match &**segment {
            "crate" => at.clear(),
            "super" => _ = at.pop(),
            "self" => {}
            _ => match hops.checked_sub(1).and_then(|hops| look_up(all, &at, segment, hops)) {
                Some(Target::Module(module)) => at = module,
                item => return item.unwrap_or(Target::UnknownTo(at)),
            },
        }
    }
    Target::Module(at)
}

fn look_up(all: &Crate, at: &[String], name: &str, hops: u32) -> Option<Target> {
    let (module, child) = (&all.0[at], [at, &[name.to_owned()]].concat());
    if all.0.contains_key(&child) {
        Some(Target::Module(child))
    } else if module.defined.contains(name) {
        Some(Target::ItemOf(at.to_vec()))
    } else if let Some(path) = module.imported.get(name) {
        Some(resolve(all, at, path, hops))
    } else {
        // A glob's own first segment is not looked for among the globs.
        let others = module.globs.iter().filter(|glob| glob[0] != name);
        let mut targets = others.map(|glob| resolve(all, at, &[&glob[..], &[name.to_owned()]].concat(), hops));
        targets.find(|target| !matches!(target, Target::UnknownTo(_)))
    }
}

/// It starts and ends with `start`.
fn shortest_circle<'a>(edges: &'a Edges, start: &'a Segments) -> Option<Vec<&'a Segments>> {
    let (mut open, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = open.pop_front() {
        for next in edges.get(*way.last()?).into_iter().flat_map(BTreeMap::keys).filter(|next| seen.insert(*next)) {
            let way = [&way[..], &[next]].concat();
            if next == start {
                return Some(way);
            }
            open.push_back(way);
        }
    }
    None
}
