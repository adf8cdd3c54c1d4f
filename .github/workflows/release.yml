# A tag such as v0.1.0 publishes the image for amd64 and arm64, and both charts, to the repository's registry.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v4
      - id: names
        name: Check that the tag, the crates and the charts agree
        run: |
          version=${GITHUB_REF_NAME#v}
          expect() { grep -qxF "$2" "$1" || { echo "::error file=$1::the tag needs the line '$2'"; exit 1; }; }
          expect Cargo.toml "version = \"$version\""
          for chart in charts/*/Chart.yaml; do
            expect "$chart" "version: $version"
            expect "$chart" "appVersion: $version"
          done
          printf '%s\n' "version=$version" "image=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  # Each on its own architecture, since compiling under emulation takes hours.
  image:
    needs: version
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.version.outputs.image }}:${{ needs.version.outputs.version }}-${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v4
      - run: docker build --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag "$IMAGE" .
      - name: Store a file with it and read it back
        run: docker run --rm "$IMAGE" up --dir /tmp/cluster -- sh -ec 'howdah dfs -put /etc/passwd /f; howdah dfs -cat /f | cmp - /etc/passwd'
      - name: Push
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$IMAGE"

  publish:
    needs: [version, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ needs.version.outputs.image }}
      VERSION: ${{ needs.version.outputs.version }}
    steps:
      - uses: actions/checkout@v4
      - name: Package the charts, with the published image as the default
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' charts/howdah-operator/values.yaml
          helm lint --strict charts/*
          helm package --destination dist charts/*
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION"-{amd64,arm64}
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for chart in dist/*.tgz; do helm push "$chart" "oci://$IMAGE/charts"; done
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*.tgz
