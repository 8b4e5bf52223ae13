//! The few messages of `onnx.proto` that a model needs, written as protobuf.

use opdiff_oracle::{DType, Tensor};

/// An encoded message, to which fields are appended by number.
#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    pub fn int(&mut self, field: u64, value: i64) -> &mut Self {
        self.varint(field << 3);
        self.varint(value as u64);
        self
    }

    pub fn float(&mut self, field: u64, value: f32) -> &mut Self {
        self.varint(field << 3 | 5);
        self.0.extend(value.to_le_bytes());
        self
    }

    pub fn bytes(&mut self, field: u64, value: impl AsRef<[u8]>) -> &mut Self {
        self.varint(field << 3 | 2);
        self.varint(value.as_ref().len() as u64);
        self.0.extend(value.as_ref());
        self
    }
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// The value of an attribute.
pub enum Attribute {
    Float(f32),
    Int(i64),
    Text(String),
    Ints(Vec<i64>),
}

/// A `TensorProto.DataType`.
pub fn data_type(dtype: DType) -> i64 {
    match dtype {
        DType::F32 => 1,
        DType::U8 => 2,
        DType::I8 => 3,
        DType::I32 => 6,
        DType::I64 => 7,
        DType::Bool => 9,
        DType::F16 => 10,
        DType::F64 => 11,
        DType::BF16 => 16,
        _ => 0,
    }
}

/// A `TensorProto`.
pub fn tensor(name: &str, tensor: &Tensor) -> Message {
    let mut raw = Vec::new();
    tensor.write_le_bytes(&mut raw);
    let mut message = Message::default();
    for &len in tensor.shape() {
        message.int(1, len as i64);
    }
    message.int(2, data_type(tensor.dtype())).bytes(8, name).bytes(9, raw);
    message
}

/// A `ValueInfoProto`. Without a shape, the runtime works it out.
pub fn value_info(name: &str, dtype: DType, shape: Option<&[usize]>) -> Message {
    let mut tensor_type = Message::default();
    tensor_type.int(1, data_type(dtype));
    if let Some(shape) = shape {
        let mut dims = Message::default();
        for &len in shape {
            dims.bytes(1, Message::default().int(1, len as i64));
        }
        tensor_type.bytes(2, dims);
    }
    let mut message = Message::default();
    message.bytes(1, name).bytes(2, Message::default().bytes(1, tensor_type));
    message
}

/// A `NodeProto`, named after its one output. Some runtimes need the two names to differ.
pub fn node(op_type: &str, inputs: &[String], output: &str, attributes: &[(&str, Attribute)]) -> Message {
    let mut message = Message::default();
    for input in inputs {
        message.bytes(1, input);
    }
    message.bytes(2, output).bytes(3, format!("{output}/op")).bytes(4, op_type);
    for (name, value) in attributes {
        let mut attribute = Message::default();
        attribute.bytes(1, name);
        match value {
            Attribute::Float(value) => attribute.float(2, *value).int(20, 1),
            Attribute::Int(value) => attribute.int(3, *value).int(20, 2),
            Attribute::Text(value) => attribute.bytes(4, value).int(20, 3),
            Attribute::Ints(values) => values.iter().fold(&mut attribute, |to, &value| to.int(8, value)).int(20, 7),
        };
        message.bytes(5, attribute);
    }
    message
}

/// A `GraphProto` in the making.
#[derive(Default)]
pub struct Graph(Message);

impl Graph {
    pub fn node(&mut self, node: Message) {
        self.0.bytes(1, node);
    }

    pub fn initializer(&mut self, tensor: Message) {
        self.0.bytes(5, tensor);
    }

    pub fn input(&mut self, value: Message) {
        self.0.bytes(11, value);
    }

    /// The `ModelProto` of this graph with this output.
    pub fn into_model(mut self, output: Message, opset: i64) -> Vec<u8> {
        const IR_VERSION: i64 = 10;
        self.0.bytes(2, "case").bytes(12, output);
        let mut model = Message::default();
        model.int(1, IR_VERSION).bytes(2, "opdiff").bytes(7, self.0);
        model.bytes(8, Message::default().bytes(1, "").int(2, opset));
        model.0
    }
}
