//! The memory image of a batch of cases: tensors, and tasks sorted into launches.

use opdiff_oracle::{DType, Tensor};

use crate::shader::buffer::{GROUP, Group, Header, PRELUDE, ZERO};
use crate::shader::entry::Shader;
use crate::shader::value::format;
use crate::shader::walk::Addresses;
use crate::view::{View, elements, held, words};

/// One kernel on one set of operands.
#[derive(Clone, Copy)]
struct Task {
    /// The number of rounds that must be over before it starts.
    round: usize,
    shader: Shader,
    header: u32,
    units: usize,
}

/// Where a batch stood, so that a case can be taken out again.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    words: usize,
    tasks: usize,
    room: Option<usize>,
}

/// Tasks on their way to the device. Each runs in the first round after those that write its operands, and a round
/// has one launch for each shader that it needs.
pub(crate) struct Batch {
    memory: Vec<u32>,
    tasks: Vec<Task>,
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
    pub shader: Shader,
    pub table: u32,
    pub groups: u32,
}

impl Batch {
    /// An empty batch, for a device whose largest buffer has `capacity` words.
    pub fn new(capacity: usize) -> Self {
        Self { memory: PRELUDE.to_vec(), tasks: Vec::new(), room: capacity.checked_sub(PRELUDE.len()) }
    }

    pub fn words(&self) -> usize {
        self.memory.len()
    }

    /// If not, its addresses mean nothing until it is rewound.
    pub fn fits(&self) -> bool {
        self.room.is_some()
    }

    pub fn mark(&self) -> Mark {
        Mark { words: self.memory.len(), tasks: self.tasks.len(), room: self.room }
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.memory.truncate(mark.words);
        self.tasks.truncate(mark.tasks);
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

    /// A dense `i32` table with a word for each position. One that does not fit is not worked out.
    pub fn table(&mut self, shape: &[usize], word: impl FnMut(usize) -> u32) -> View {
        let address = self.memory.len() as u32;
        if self.claim(elements(shape)) {
            self.memory.extend((0..elements(shape)).map(word));
        }
        View::dense(DType::I32, shape, address, 0)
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
        View::dense(dtype, &[], ZERO, 0)
    }

    pub fn scalar(&mut self, dtype: DType, value: f64) -> View {
        self.upload(&Tensor::from_f64(dtype, &[], &[value]))
    }

    pub fn upload(&mut self, tensor: &Tensor) -> View {
        let address = match tensor.dtype() {
            DType::F64 => self.push(bytemuck::cast_slice(&tensor.to_vec::<f64>())),
            DType::I64 => self.push(bytemuck::cast_slice(&tensor.to_vec::<i64>())),
            DType::U64 => self.push(bytemuck::cast_slice(&tensor.to_vec::<u64>())),
            DType::U32 => self.push(&tensor.to_vec::<u32>()),
            float if float.is_float() => self.push(bytemuck::cast_slice(&tensor.to_vec::<f32>())),
            _ => self.push(bytemuck::cast_slice(&tensor.to_vec::<i32>())),
        };
        View::dense(held(tensor.dtype()), tensor.shape(), address, 0)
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

    /// Adds a task that reads `operands` and computes on `dtype`. Gives the rounds after which it is done.
    pub fn task(&mut self, kind: u32, dtype: DType, units: usize, record: &[u32], operands: &[&View]) -> usize {
        if units == 0 {
            return 0;
        }
        let record = self.push(record);
        let header = self.push(&Header { kind, units: units as u32, format: format_of(dtype), record }.words());
        let round = operands.iter().map(|view| view.ready).max().unwrap_or(0);
        self.claim(units.div_ceil(GROUP as usize) * size_of::<Group>() / size_of::<u32>());
        self.tasks.push(Task { round, shader: Shader::of(kind), header, units });
        round + 1
    }

    pub fn finish(self) -> Image {
        let Self { mut memory, mut tasks, .. } = self;
        let launch_of = |task: &Task| (task.round, task.shader);
        tasks.sort_by_key(launch_of);
        let launch = |tasks: &[Task]| {
            let (table, mut groups) = (memory.len() as u32, 0);
            for task in tasks {
                for first in (0..task.units as u32).step_by(GROUP as usize) {
                    memory.extend(Group { task: task.header, first }.words());
                    groups += 1;
                }
            }
            Launch { shader: tasks[0].shader, table, groups }
        };
        let launches = tasks.chunk_by(|a, b| launch_of(a) == launch_of(b)).map(launch).collect();
        Image { memory, launches }
    }
}

/// The shader's [`format`](mod@format) for a dtype.
pub(crate) fn format_of(dtype: DType) -> u32 {
    let bits = 8 * dtype.size() as u32;
    match dtype {
        DType::F32 => format::F32,
        DType::F64 => format::F64,
        DType::F16 => format::F16,
        DType::BF16 => format::BF16,
        DType::F8E4M3 => format::F8E4M3,
        DType::F8E5M2 => format::F8E5M2,
        DType::Bool => format::INTEGER | 1,
        DType::U4 => format::INTEGER | 4,
        DType::I4 => format::INTEGER | format::SIGNED | 4,
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => format::INTEGER | format::SIGNED | bits,
        _ => format::INTEGER | bits,
    }
}

/// The words of a dense view, in the memory that came back.
pub(crate) fn words_of<'a>(memory: &'a [u32], view: &View) -> &'a [u32] {
    match view.len() * words(view.dtype) {
        0 => &[],
        size => &memory[view.address as usize..][..size],
    }
}

/// The values of a dense view that holds `dtype`, in the memory that came back.
pub(crate) fn download(memory: &[u32], view: &View, dtype: DType) -> Tensor {
    let in_words = if view.dtype.size() < size_of::<u32>() { DType::I32 } else { view.dtype };
    let bytes = bytemuck::cast_slice(words_of(memory, view));
    let tensor = Tensor::from_le_bytes(in_words, &view.shape, bytes).expect("the words fill the view");
    if in_words == dtype { tensor } else { tensor.cast(dtype) }
}
