name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: ci
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write # the release and its files
      packages: write # the image and the chart
    env:
      REGISTRY: ghcr.io
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: azure/setup-helm@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3

      - name: Check the tag, and name things
        run: |
          version=$(make --silent version)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but charts/kubegraft/Chart.yaml says $version"
            exit 1
          fi
          {
            echo "VERSION=$version"
            echo "REPOSITORY=$REGISTRY/${GITHUB_REPOSITORY,,}"
            echo "CHARTS=oci://$REGISTRY/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >> "$GITHUB_ENV"

      - name: Package the wheel, the chart and the notes
        run: make dist REPOSITORY="$REPOSITORY"

      - name: Publish the image, with its SBOM and provenance
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx build --platform linux/amd64,linux/arm64 --sbom=true --provenance=true \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.version=$VERSION" \
            --tag "$REPOSITORY:$VERSION" --push .
          for processor in amd64 arm64; do
            docker buildx imagetools inspect "$REPOSITORY:$VERSION" \
              --format "{{ json (index .SBOM \"linux/$processor\").SPDX }}" > "dist/kubegraft-$VERSION-$processor.spdx.json"
          done

      - name: Publish the chart
        run: |
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          helm push "dist/kubegraft-$VERSION.tgz" "$CHARTS"

      - name: Publish the release
        run: |
          (cd dist && sha256sum kubegraft-* > SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file dist/notes.md dist/kubegraft-* dist/SHA256SUMS
