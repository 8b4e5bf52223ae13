//! Every opdiff op as plain loops.
