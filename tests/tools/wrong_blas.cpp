// Preloaded, this makes the BLAS's triangular solve in single precision do nothing, as a broken library might.
extern "C" void strsm_() {}  // NOLINT(readability-identifier-naming): the BLAS's name
