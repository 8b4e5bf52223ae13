FROM gcr.io/oss-fuzz-base/base-builder-rust
COPY . $SRC/opdiff
COPY .clusterfuzzlite/build.sh $SRC/
WORKDIR $SRC/opdiff
