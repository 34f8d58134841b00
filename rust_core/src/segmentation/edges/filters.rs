//! Blurring and resampling.

use crate::image::Plane;

/// One pass of a triangle filter of `TAPS` taps that are `step` apart. The ends of `out`, which
/// the filter does not fit, are left as they were.
#[inline(always)]
fn triangle_pass<const TAPS: usize>(values: &[f32], step: usize, out: &mut [f32]) {
    let radius = TAPS / 2;
    let length = values.len() - 2 * radius * step;
    let taps: [&[f32]; TAPS] = std::array::from_fn(|tap| &values[tap * step..][..length]);
    let unit = 1.0 / ((radius + 1) * (radius + 1)) as f32;
    let out = &mut out[radius * step..][..length];
    for i in 0..length {
        let mut sum = taps[radius][i] * (radius + 1) as f32;
        for tap in 0..radius {
            sum += (taps[tap][i] + taps[TAPS - 1 - tap][i]) * (tap + 1) as f32;
        }
        out[i] = sum * unit;
    }
}

/// A triangle blur of rows of `width` values. It treats them as one long row, so the outer
/// `TAPS / 2` pixels of `out` are meaningless: callers leave a margin.
#[inline(always)]
pub fn triangle<const TAPS: usize>(values: &[f32], width: usize, between: &mut Vec<f32>, out: &mut Vec<f32>) {
    between.resize(values.len(), 0.0);
    out.resize(values.len(), 0.0);
    triangle_pass::<TAPS>(values, width, between);
    triangle_pass::<TAPS>(between, 1, out);
}

/// The means of 2×2 blocks of rows of an even `width`.
#[inline(always)]
pub fn halve(values: &[f32], width: usize, out: &mut Vec<f32>) {
    out.resize(values.len() / 4, 0.0);
    for (rows, out) in values.chunks_exact(2 * width).zip(out.chunks_exact_mut(width / 2)) {
        let (upper, lower) = rows.split_at(width);
        for ((a, b), out) in upper.as_chunks::<2>().0.iter().zip(lower.as_chunks::<2>().0).zip(out) {
            *out = ((a[0] + b[0]) + (a[1] + b[1])) * 0.25;
        }
    }
}

/// The index that `at` has when `0..length` is continued by its mirror images.
#[inline(always)]
pub fn reflect(at: isize, length: usize) -> usize {
    let folded = at.rem_euclid(2 * length as isize) as usize;
    folded.min(2 * length - 1 - folded)
}

/// Copies a window of `plane` into `out`, mirroring the plane where the window overhangs.
#[inline(always)]
pub fn copy_window<T: Copy + Default>(
    plane: &Plane<T>,
    (left, top): (isize, isize),
    (width, height): (usize, usize),
    out: &mut Vec<T>,
) {
    out.resize(width * height, T::default());
    let start = (-left).clamp(0, width as isize) as usize;
    let end = (plane.width as isize - left).clamp(start as isize, width as isize) as usize;
    let overhang: Vec<_> =
        (0..start).chain(end..width).map(|x| (x, reflect(left + x as isize, plane.width))).collect();
    for (y, out) in out.chunks_exact_mut(width).enumerate() {
        let row = plane.row(reflect(top + y as isize, plane.height));
        if start < end {
            out[start..end].copy_from_slice(&row[(left + start as isize) as usize..][..end - start]);
        }
        for &(x, source) in &overhang {
            out[x] = row[source];
        }
    }
}

/// Rounds to the nearest of 0..=255 in a way that vectorises, which `as u8` does not.
#[inline(always)]
pub fn to_byte(value: f32) -> u8 {
    (value.clamp(0.0, 255.0) + 8_388_608.0).to_bits() as u8
}

/// For each of `to` samples spread over `from`, the sample before it and the weight of the next.
fn bilinear_taps(from: usize, to: usize) -> Vec<(usize, f32)> {
    let position = |i| ((i as f32 + 0.5) * (from as f32 / to as f32) - 0.5).clamp(0.0, (from - 1) as f32);
    (0..to).map(position).map(|at| (at as usize, at.fract())).collect()
}

/// Adds `gain` × the root of `plane` to `out`, resampled bilinearly, which is alias-free down to half size.
#[inline(always)]
pub fn add_roots(plane: &Plane<u16>, gain: f32, out: &mut Plane<f32>) {
    if (plane.width, plane.height) == (out.width, out.height) {
        for y in 0..plane.height {
            out.row_mut(y)
                .iter_mut()
                .zip(plane.row(y))
                .for_each(|(out, &value)| *out += gain * f32::from(value).sqrt());
        }
        return;
    }
    let columns = bilinear_taps(plane.width, out.width);
    let stretch = |y: usize, out: &mut [f32]| {
        let row = plane.row(y.min(plane.height - 1));
        for (out, &(x, weight)) in out.iter_mut().zip(&columns) {
            let (a, b): (f32, f32) = (row[x].into(), row[(x + 1).min(row.len() - 1)].into());
            *out = a + (b - a) * weight;
        }
    };
    let (mut upper, mut lower) = (vec![0.0; out.width], vec![0.0; out.width]);
    let mut held = None;
    for (y, (source, weight)) in bilinear_taps(plane.height, out.height).into_iter().enumerate() {
        if held != Some(source) {
            if held.is_some_and(|held| held + 1 == source) {
                std::mem::swap(&mut upper, &mut lower);
            } else {
                stretch(source, &mut upper);
            }
            stretch(source + 1, &mut lower);
            held = Some(source);
        }
        for ((out, a), b) in out.row_mut(y).iter_mut().zip(&upper).zip(&lower) {
            *out += gain * (a + (b - a) * weight).sqrt();
        }
    }
}
