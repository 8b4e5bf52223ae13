//! How the time and the memory for checking one case grow with its elements, up to the size limit.
//!
//! `cargo bench --bench scaling`. The whole path is timed on `simd`, forward and backward, without generation.

#[path = "common/clock.rs"]
mod clock;

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use mimalloc::MiMalloc;
use opdiff::{Backend, Case, Input, Judge, MAX_ELEMENTS, Node, Op, Tensor, Verdict, json};

static HELD: AtomicUsize = AtomicUsize::new(0);
static MOST_HELD: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: each call goes unchanged to `MiMalloc`, which keeps the trait's contract.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        MOST_HELD.fetch_max(HELD.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promises about `layout` are those that `MiMalloc` asks for.
        unsafe { MiMalloc.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        MOST_HELD.fetch_max(HELD.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: as in `alloc`. Fresh pages are zero already, which the default would not make use of.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: `alloc` had this block from `MiMalloc`, with this layout.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The last size is near the limit, and each is ten times the one before.
const SIZES: u32 = 5;

/// A case whose size is in step with `rows`.
fn case(name: &str, rows: usize) -> Case {
    let rng = &mut fastrand::Rng::with_seed(0);
    let mut floats =
        |shape: &[usize]| Tensor::new(shape, (0..shape.iter().product()).map(|_| rng.f32() - 0.5).collect());
    let mut op = Op::named(name).unwrap();
    let tensors = match name {
        "resize" => {
            op.set_attr("mode", &json!("linear")).unwrap();
            op.set_attr("sizes", &json!([1, 4, 3 * rows, 48])).unwrap();
            vec![floats(&[1, 4, 2 * rows, 32])]
        }
        "gather" => {
            vec![floats(&[rows, 256]), Tensor::new(&[rows], (0..rows).map(|at| (at * 7 % rows) as i64).collect())]
        }
        "conv" => vec![floats(&[rows, 2, 128]), floats(&[2, 2, 3])],
        _ => vec![floats(&[rows, 256]), floats(&[rows, 1])],
    };
    let input = |(tensor, name): (Tensor, &'static str)| {
        let grad = tensor.dtype().is_float();
        Input::new(name, tensor, grad)
    };
    let inputs: Vec<Input> = tensors.into_iter().zip(["a", "b"]).map(input).collect();
    let node = Node::new("y", op, &[0, 1][..inputs.len()]);
    let mut case = Case::new(inputs, vec![node], None);
    case.upstream = Some(floats(&case.specs().unwrap().pop().unwrap().shape));
    case
}

/// The elements as the limit counts them.
fn elements(case: &Case) -> usize {
    case.specs().unwrap().iter().map(|spec| spec.elements()).sum::<usize>() + case.upstream.as_ref().unwrap().len()
}

/// The least time of some runs, and the most bytes held beside the case.
fn measure(case: &Case) -> (Duration, usize) {
    let runs = (2_000_000 / elements(case)).clamp(2, 50);
    // A new thread has no buffers left over from a smaller case.
    let work = || {
        let (mut simd, before) = (opdiff_simd::Simd::default(), HELD.load(Relaxed));
        MOST_HELD.store(before, Relaxed);
        let arithmetic = simd.info().arithmetic;
        let mut check = || assert!(matches!(Judge::new(case, &arithmetic).verdict(&simd.run(case)), Verdict::Pass(_)));
        let time = (0..runs).map(|_| clock::timed(&mut check).1).min().unwrap();
        (time, MOST_HELD.load(Relaxed) - before)
    };
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

fn main() {
    println!(
        "| op | elements | time | times the row above | MB | times the row above |\n| --- |{}",
        " ---: |".repeat(5)
    );
    for name in ["resize", "gather", "mul", "conv"] {
        let least_rows = MAX_ELEMENTS / elements(&case(name, 10)) * 10 / 10usize.pow(SIZES - 1);
        let mut last: Option<(Duration, usize)> = None;
        for step in 0..SIZES {
            let case = case(name, least_rows * 10usize.pow(step));
            let (time, bytes) = measure(&case);
            let ratios = last.map(|last| [time.div_duration_f64(last.0), bytes as f64 / last.1 as f64]);
            let [slower, larger] =
                ratios.map_or_else(Default::default, |both| both.map(|ratio| format!("{ratio:.1}×")));
            println!("| {name} | {} | {time:.2?} | {slower} | {:.1} | {larger} |", elements(&case), bytes as f64 / 1e6);
            last = Some((time, bytes));
        }
    }
}
