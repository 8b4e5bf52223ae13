//! The memory image of a batch: tensors, and steps sorted into launches.

use opdiff_oracle::{DType, Tensor};

use crate::shader::real::format;
use crate::shader::walk::Addresses;
use crate::shader::{GROUP, Group, Header};
use crate::view::{View, elements, words};

/// Words that stay zero, from address 0 on. They stand for any operand that is zero or unused.
const ZEROS: usize = 2;

#[derive(Clone, Copy)]
struct Step {
    launch: usize,
    header: u32,
    units: usize,
}

/// Where a program stood, so that a case can be taken out again.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    words: usize,
    steps: usize,
    room: Option<usize>,
}

/// Steps on their way to the device. Each runs in the first launch after those that write its operands.
pub(crate) struct Program {
    memory: Vec<u32>,
    steps: Vec<Step>,
    /// The words that the device has left; `None` once something did not fit.
    room: Option<usize>,
}

/// What the device is given.
pub(crate) struct Image {
    pub memory: Vec<u32>,
    pub launches: Vec<Launch>,
}

/// A table of [`Group`] entries.
pub(crate) struct Launch {
    pub table: u32,
    pub groups: u32,
}

impl Program {
    /// An empty program, for a device whose largest buffer has `capacity` words.
    pub fn new(capacity: usize) -> Self {
        Self { memory: vec![0; ZEROS], steps: Vec::new(), room: capacity.checked_sub(ZEROS) }
    }

    pub fn words(&self) -> usize {
        self.memory.len()
    }

    /// If not, its addresses mean nothing until it is rewound.
    pub fn fits(&self) -> bool {
        self.room.is_some()
    }

    pub fn mark(&self) -> Mark {
        Mark { words: self.memory.len(), steps: self.steps.len(), room: self.room }
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.memory.truncate(mark.words);
        self.steps.truncate(mark.steps);
        self.room = mark.room;
    }

    fn claim(&mut self, words: usize) -> bool {
        self.room = self.room.and_then(|room| room.checked_sub(words));
        self.fits()
    }

    /// Appends words, and gives their address.
    pub fn push(&mut self, words: &[u32]) -> u32 {
        let address = self.memory.len() as u32;
        if self.claim(words.len()) {
            self.memory.extend_from_slice(words);
        }
        address
    }

    /// A new dense tensor.
    pub fn zeros(&mut self, dtype: DType, shape: &[usize]) -> View {
        let (address, size) = (self.memory.len(), elements(shape) * words(dtype));
        if self.claim(size) {
            self.memory.resize(address + size, 0);
        }
        View::dense(dtype, shape, address as u32, 0)
    }

    /// A zero, which takes no memory and must not be written.
    pub fn zero(dtype: DType) -> View {
        View::dense(dtype, &[], 0, 0)
    }

    pub fn upload(&mut self, tensor: &Tensor) -> View {
        let address = match tensor.dtype() {
            DType::F64 => self.push(bytemuck::cast_slice(&tensor.to_vec::<f64>())),
            DType::I64 => self.push(bytemuck::cast_slice(&tensor.to_vec::<i64>())),
            float if float.is_float() => self.push(bytemuck::cast_slice(&tensor.to_vec::<f32>())),
            _ => self.push(bytemuck::cast_slice(&tensor.to_vec::<i32>())),
        };
        View::dense(tensor.dtype(), tensor.shape(), address, 0)
    }

    /// Appends the walk over views of one shape, of which the last is the result. With `parts` of 2, it goes
    /// over both words of each element of all but the third operand.
    pub fn walk(&mut self, operands: &[&View], out: &View, parts: usize) -> u32 {
        let of = |field: &dyn Fn(&View) -> u32| {
            let [a, b, c] = [0, 1, 2].map(|at| operands.get(at).map_or(0, |view| field(view)));
            Addresses { a, b, c, out: field(out) }.words()
        };
        let within = (parts as u32, Addresses { a: 1, b: 1, c: 0, out: 1 }.words());
        let own = (0..out.rank()).rev().map(|axis| (out.shape[axis] as u32, of(&|view| view.strides[axis])));
        let mut axes: Vec<(u32, [u32; 4])> = Vec::with_capacity(out.rank() + 1);
        for (len, strides) in std::iter::once(within).chain(own).filter(|&(len, _)| len != 1) {
            match axes.last_mut() {
                // An axis that goes on where the last one ends saves the device a division.
                Some((run, inner)) if inner.map(|stride| stride.wrapping_mul(*run)) == strides => {
                    *run = run.wrapping_mul(len);
                }
                _ => axes.push((len, strides)),
            }
        }
        let address = self.push(&of(&|view| view.address));
        self.push(&[axes.len() as u32]);
        for (len, strides) in axes {
            self.push(&[len]);
            self.push(&strides);
        }
        address
    }

    /// Adds a step that reads `operands` and computes `dtype`. Gives the launches after which it is done.
    pub fn step(&mut self, kind: u32, dtype: DType, units: usize, record: &[u32], operands: &[&View]) -> usize {
        if units == 0 {
            return 0;
        }
        let format = match dtype {
            DType::F64 => format::F64,
            DType::F16 => format::F16,
            DType::BF16 => format::BF16,
            _ => format::F32,
        };
        let record = self.push(record);
        let header = self.push(&Header { kind, units: units as u32, format, record }.words());
        let launch = operands.iter().map(|view| view.ready).max().unwrap_or(0);
        self.claim(units.div_ceil(GROUP as usize) * size_of::<Group>() / size_of::<u32>());
        self.steps.push(Step { launch, header, units });
        launch + 1
    }

    pub fn finish(self) -> Image {
        let Self { mut memory, mut steps, .. } = self;
        steps.sort_by_key(|step| step.launch);
        let launch = |steps: &[Step]| {
            let (table, mut groups) = (memory.len() as u32, 0);
            for step in steps {
                for first in (0..step.units as u32).step_by(GROUP as usize) {
                    memory.extend(Group { step: step.header, first }.words());
                    groups += 1;
                }
            }
            Launch { table, groups }
        };
        let launches = steps.chunk_by(|a, b| a.launch == b.launch).map(launch).collect();
        Image { memory, launches }
    }
}

/// The words of a dense view, in the memory that came back.
pub(crate) fn words_of<'a>(memory: &'a [u32], view: &View) -> &'a [u32] {
    match view.len() * words(view.dtype) {
        0 => &[],
        size => &memory[view.address as usize..][..size],
    }
}

/// The values of a dense view, in the memory that came back.
pub(crate) fn download(memory: &[u32], view: &View) -> Tensor {
    let words = words_of(memory, view);
    let held = match view.dtype {
        DType::F64 | DType::I64 => view.dtype,
        float if float.is_float() => DType::F32,
        _ => DType::I32,
    };
    let tensor =
        Tensor::from_le_bytes(held, &view.shape, bytemuck::cast_slice(words)).expect("the words fill the view");
    if held == view.dtype { tensor } else { tensor.cast(view.dtype) }
}
