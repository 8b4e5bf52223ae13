//! Kernels with one known fault each, and sound variants: the measure of opdiff.
