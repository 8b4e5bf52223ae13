//! Calls that candle has had since 0.10 or so.

use candle_nn::{attention, ops};

use crate::rows::rows;
use crate::value::call;

rows! { _ =>
    Selu(attrs) [x] {} => call!(x; alpha = attrs.alpha, gamma = attrs.gamma => ops::selu(&x, alpha, gamma)?);
    Mish(_) [x] {} => call!(x => ops::mish(&x)?);
    L2(_) [x] {"axes": [], "keepdims": [0]} => call!(x => x.norm()?);
    // It takes the heads after the length.
    Attention(attrs) [q k v] {
        "dtypes": ["f32"], "ranks": [4], "backward": false, "without": ["bias", "empty"],
        "left_window_size": [-1], "right_window_size": [-1],
    } => {
        crate::rows::attrs::only(q.shape()[3] == v.shape()[3], "values of another size than the keys")?;
        // Its diagonal ends at the last key, where ONNX's starts at the first.
        crate::rows::attrs::only(!attrs.is_causal || q.shape()[2] == k.shape()[2], "causal attention of unequal lengths")?;
        crate::rows::attrs::only(attrs.softcap <= 0.0 || q.shape()[0] == 1, "a cap with several batches")?;
        let scale = attrs.scale.unwrap_or((q.shape()[3] as f32).sqrt().recip());
        let [q, k, v] = [q, k, v].map(|x| call!(x => x.transpose(1, 2)?.contiguous()?));
        let (q, k, v, cap) = (q?, k?, v?, Some(attrs.softcap).filter(|&cap| cap > 0.0));
        call!(q, k, v; scale, cap, is_causal = attrs.is_causal => attention::flash_attn::<f32>(
            &q, &k, &v, scale,
            if is_causal { attention::AttnMask::causal() } else { attention::AttnMask::None },
            None, cap
        )?)
    };
}
