#!/usr/bin/env bash
# Builds dist/: for each platform an archive of static binaries, and the archives' checksums.
#
#   make dist
#   make dist VERSION=v1.0.0 PLATFORMS=linux/amd64
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

version=${VERSION:-$(git describe --tags --always --dirty)}
platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}
if [[ ! $version =~ ^[A-Za-z0-9][A-Za-z0-9.+_-]*$ ]]; then
	echo "VERSION may hold only letters, digits and . + _ -" >&2
	exit 2
fi
export CGO_ENABLED=0

# Prints the licences and notices of Go and of each module that is linked.
licenses() {
	local module folder file
	{
		echo "Go $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/... | sort -u
	} | while read -r module folder; do
		for file in "$folder"/{LICENSE,LICENCE,License,COPYING,NOTICE}*; do
			if [[ -f $file ]]; then
				printf '\n==== %s: %s\n\n' "$module" "${file##*/}"
				cat "$file"
			fi
		done
	done
}

rm -rf dist
for platform in $platforms; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	name=bucketlake_${version}_${GOOS}_$GOARCH
	echo "$name"
	go build -trimpath -ldflags "-s -w -X $(go list -m)/internal/cli.version=$version" -o "dist/$name/" ./cmd/...
	cp -R README.md LICENSE docs "dist/$name/"
	licenses >"dist/$name/THIRD_PARTY_LICENSES"
	if [[ $GOOS == windows ]]; then
		(cd dist && zip -qrX "$name.zip" "$name")
	else
		tar -C dist -czf "dist/$name.tar.gz" "$name"
	fi
	rm -r "dist/$name"
done

cd dist
if command -v sha256sum >/dev/null; then
	sha256sum bucketlake_* >SHA256SUMS
else
	shasum -a 256 bucketlake_* >SHA256SUMS
fi
