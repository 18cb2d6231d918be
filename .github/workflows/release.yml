name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        # Each is built on its own processor, so that it can be run before it is published.
        include:
          - {target: x86_64-unknown-linux-musl, runner: ubuntu-24.04}
          - {target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm}
          - {target: aarch64-apple-darwin, runner: macos-15}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    permissions:
      contents: read
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: ./.github/actions/rust
      - run: rustup target add "$TARGET"

      - name: Install a C compiler for musl, which OpenSSL and ring need
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >> "$GITHUB_ENV"

      - name: Build
        run: cargo build --release --locked --target "$TARGET"

      - name: Check that it runs, and has the tag's version
        run: diff <(echo "devapply ${GITHUB_REF_NAME#v}") <("target/$TARGET/release/devapply" --version)

      - name: Pack
        run: |
          name="devapply-${GITHUB_REF_NAME#v}-$TARGET"
          mkdir "$name"
          cp "target/$TARGET/release/devapply" LICENSE README.md "$name"
          tar -czf "$name.tar.gz" "$name"

      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: devapply-*.tar.gz
          if-no-files-found: error

  # The only job that may write, and it runs none of the project's code or its dependencies'.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true

      - name: Publish the archives with their checksums
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum devapply-*.tar.gz > SHA256SUMS
          flags=(--verify-tag --generate-notes)
          if [[ $GITHUB_REF_NAME == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" devapply-*.tar.gz SHA256SUMS
