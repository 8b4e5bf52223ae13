FROM gcr.io/oss-fuzz-base/base-builder-rust
# The image's own Rust may be older than opdiff needs, and the address sanitizer takes a nightly.
ENV RUSTUP_TOOLCHAIN=nightly-2026-05-01
RUN rustup toolchain install --profile minimal --component rust-src $RUSTUP_TOOLCHAIN
COPY . $SRC/opdiff
COPY .clusterfuzzlite/build.sh $SRC/
WORKDIR $SRC/opdiff
