//! The opdiff ops in vector code chosen at run time.
