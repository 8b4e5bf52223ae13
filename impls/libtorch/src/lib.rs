//! libtorch as an opdiff implementation and as a second oracle.
