use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;

use super::links::{Links, WEIGHT_UNIT};
use super::slic::CORNERS;
use super::*;
use crate::image::lab;
use crate::runtime::clock::StageClock;
use crate::runtime::simd::Level;
use crate::runtime::threads::Threads;
use crate::segmentation::graph::RegionGraph;
use crate::testing::{noise, seeded};

/// Patches of colour under noise, which also fills the padding.
fn picture(seed: u64, width: usize, height: usize) -> Rgb {
    let plane = |channel| {
        let (mut plane, patches) = (Plane::new(width, height), noise(seed + 7 + channel, 64));
        plane.data = noise(seed + channel, plane.data.len());
        for y in 0..height {
            let row = plane.row_mut(y).iter_mut().enumerate();
            row.for_each(|(x, value)| {
                *value = (*value >> (seed % 6)).wrapping_add(patches[(x / 13 + y / 9 * 5) % 64])
            });
        }
        plane
    };
    Rgb { planes: [plane(0), plane(1), plane(2)] }
}

fn superpixel_labels(superpixels: &Superpixels, level: Level) -> Plane<u32> {
    let (count, mut labels) = (superpixels.corners().iter().product::<usize>(), Plane::default());
    superpixels.paint(level, &(0..count as u32).collect::<Vec<_>>(), &mut labels);
    labels
}

/// Each pixel's superpixel, and each superpixel's L, a, b, x and y, in the kernel's own units.
fn naive_slic(image: &Rgb, options: &Options) -> (Plane<u32>, Vec<[i32; 5]>) {
    let (step, width, height) = (options.superpixel_size, image.width(), image.height());
    let (across, down) = (width.div_ceil(step) + 1, height.div_ceil(step) + 1);
    let (unit, mut planes) = (2.0 * options.compactness / step as f32, Default::default());
    lab::convert(Level::available()[0], image, &mut planes);
    let colour = |x, y| planes.each_ref().map(|plane| i32::from(plane.at(x, y)));
    let seed = |at: usize| colour((at % across).min(across - 2) * step, (at / across).min(down - 2) * step);
    let mut centres: Vec<_> = (0..across * down).map(seed).map(|[l, a, b]| [l, a, b, 0, 0]).collect();
    let mut labels = Plane::default();
    for _ in 0..options.rounds {
        let mut sums = vec![[0; 6]; centres.len()];
        labels = Plane::from_fn(width, height, |x, y| {
            let offset = |at: usize| [x + step - at % across * step, y + step - at / across * step];
            let distance = |&at: &usize| {
                let place = offset(at)
                    .map(|offset| ((offset as f32 + 0.5 - step as f32) * unit).round_ties_even() as i32);
                let apart = (0..2).map(|axis| (place[axis] - centres[at][3 + axis]).pow(2) / 4);
                let unlike = (0..3).map(|channel| (colour(x, y)[channel] - centres[at][channel]).pow(2));
                apart.chain(unlike).sum::<i32>().min(0xffff) / 4
            };
            let corners = CORNERS.map(|[right, below]| (y / step + below) * across + x / step + right);
            let nearest = corners.into_iter().min_by_key(distance).unwrap();
            let values =
                colour(x, y).into_iter().chain(offset(nearest).map(|offset| offset as i32)).chain([1]);
            sums[nearest].iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
            nearest as u32
        });
        for (centre, sums) in centres.iter_mut().zip(sums).filter(|(_, sums)| sums[5] > 0) {
            let means = sums.map(|sum| sum as f32 * (1.0 / sums[5] as f32));
            let value =
                |at: usize| if at < 3 { means[at] } else { means[at] * unit + (0.5 - step as f32) * unit };
            *centre = std::array::from_fn(|at| value(at).round_ties_even() as i32);
        }
    }
    (labels, centres)
}

/// Weights and ends, in the order that `Links` promises.
fn naive_links(labels: &Plane<u32>, centres: &[[i32; 5]], across: usize) -> Vec<(u32, [u32; 2])> {
    let mut graph = RegionGraph::default();
    graph.measure(labels, centres.len());
    let weigh = |a: u32, b: u32| {
        let squares: i32 = (0..3).map(|at| (centres[a as usize][at] - centres[b as usize][at]).pow(2)).sum();
        ((squares as f32).sqrt() * WEIGHT_UNIT).round_ties_even() as u32
    };
    let mut links: Vec<_> = graph.borders.iter().map(|&(a, b, _)| (weigh(a, b), [a, b])).collect();
    links.sort_by_key(|&(weight, ends)| {
        let [[ax, ay], [bx, by]] = ends.map(|end| [end as i32 % across as i32, end as i32 / across as i32]);
        (weight, ay, by, bx - ax, ax)
    });
    links
}

/// Felzenszwalb and Huttenlocher's algorithm by relabelling, without a union-find.
fn naive_merge(links: &[(u32, [u32; 2])], count: usize, options: &Options) -> Vec<usize> {
    let (mut sets, mut heaviest): (Vec<_>, _) = ((0..count).collect(), vec![0.0; count]);
    for only_small in [false, true] {
        for &(weight, ends) in links {
            let [a, b] = ends.map(|end| sets[end as usize]);
            let size = |set| sets.iter().filter(|&&other| other == set).count();
            let small = |set| size(set) < options.min_superpixels as usize;
            let alike =
                |set: usize| weight as f32 <= heaviest[set] + options.k * WEIGHT_UNIT / size(set) as f32;
            if a != b && if only_small { small(a) || small(b) } else { alike(a) && alike(b) } {
                sets.iter_mut().filter(|set| **set == b).for_each(|set| *set = a);
                heaviest[a] = weight as f32;
            }
        }
    }
    sets
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn every_stage_matches_its_oracle(
        seed in 0..1000_u64, width in prop_oneof![1..20_usize, 120..140_usize, 250..270_usize], height in 1..30_usize,
        superpixel_size in prop_oneof![Just(4), 2..=MAX_STEP], compactness in 1..=60_u8, rounds in 1..4_usize,
    ) {
        let options = Options { superpixel_size, compactness: compactness.into(), rounds, ..Options::default() };
        let (image, mut segmenter) = (picture(seed, width, height), Segmenter::default());
        let (labels, centres) = naive_slic(&image, &options);
        let links = naive_links(&labels, &centres, width.div_ceil(superpixel_size) + 1);
        let sets = naive_merge(&links, centres.len(), &options);
        for (count, level) in (1..).zip(Level::available()) {
            let context = &mut Context { level, threads: &Threads::new(Some(count)).unwrap(), clock: &mut StageClock::default() };
            // What an earlier frame leaves behind must not matter.
            segmenter.run(&picture(seed + 1, 290, 33), &Options::default(), context);
            segmenter.run(&image, &options, context);
            prop_assert_eq!(superpixel_labels(&segmenter.superpixels, level).to_vec(), labels.to_vec());
            let found: Vec<_> = Links::default().find(level, &segmenter.superpixels).iter().map(|link| (link.weight().into(), link.ends())).collect();
            prop_assert_eq!(&found, &links);

            let (mut segments, mut graph, mut measured) = (Plane::default(), RegionGraph::default(), RegionGraph::default());
            segmenter.paint(context, &mut segments);
            segmenter.segments.fill_graph(&mut graph);
            let pairs: BTreeSet<_> = labels.to_vec().into_iter().map(|label| sets[label as usize]).zip(segments.to_vec()).collect();
            prop_assert_eq!(pairs.len(), graph.regions.len());
            prop_assert_eq!(pairs.into_iter().collect::<BTreeMap<_, _>>().len(), graph.regions.len());
            measured.measure(&segments, graph.regions.len());
            let shapes = |graph: &RegionGraph| graph.regions.iter().map(|region| (region.area, region.bounds)).collect::<Vec<_>>();
            prop_assert_eq!(shapes(&graph), shapes(&measured));
            let neighbours = |graph: &RegionGraph| graph.borders.iter().map(|&(a, b, _)| (a, b)).collect::<BTreeSet<_>>();
            prop_assert_eq!(neighbours(&graph), neighbours(&measured));
        }
    }
}
