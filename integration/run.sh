#!/usr/bin/env bash
# Runs the integration tests, or the given command, against a throwaway MinIO.
#
#   make integration
#   make tools && integration/run.sh pytest integration -k spark
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
tools=$PWD/.tools

if [[ ! -x $tools/minio/bin/minio || ! -x $tools/venv/bin/python ]]; then
	echo "MinIO or the Python environment is missing: run 'make tools'" >&2
	exit 1
fi

work=$(mktemp -d)
minio_pid=
stop() {
	if [[ -n $minio_pid ]]; then
		kill "$minio_pid" 2>/dev/null || true
		wait "$minio_pid" 2>/dev/null || true
	fi
	rm -rf "$work"
}
trap stop EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

export PATH=$tools/venv/bin:$PATH
port=$(python -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')

# None of the caller's settings for AWS or a catalog may reach the tests.
unset "${!AWS_@}" "${!BUCKETLAKE_REST_@}"
touch "$work/empty" # Java's SDK complains of /dev/null
export AWS_CONFIG_FILE=$work/empty AWS_SHARED_CREDENTIALS_FILE=$work/empty
export AWS_ENDPOINT_URL=http://127.0.0.1:$port
export AWS_ACCESS_KEY_ID=bucketlake AWS_SECRET_ACCESS_KEY=bucketlake-dummy-secret
export AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true
export SPARK_LOCAL_IP=127.0.0.1 MINIO_UPDATE=off MINIO_BROWSER=off DO_NOT_TRACK=1
export BUCKETLAKE=$PWD/bin/bucketlake HUDI_BUNDLES=$tools/hudi DAFT_PYTHON=$tools/daft/bin/python
export SPARK_JARS=$tools/spark TRINO_HOME=$tools/trino DUCKDB_PYTHON=$tools/duckdb/bin/python POLARS_ICEBERG_PLANNER=pyiceberg
export HIVE_TOOLS=$tools/hive
export BUCKETLAKE_CLUSTER=$PWD/bin/bucketlake-cluster TEMPORAL_COMMAND=$tools/temporal/bin/temporal
export REST_CATALOG=$tools/rest
export DATABASE_TOOLS=${DATABASE_TOOLS:-$tools}
export POSTGRES_BIN=${POSTGRES_BIN:-$DATABASE_TOOLS/postgres/bin}
export BUCKETLAKE_TEST_BUCKET=bucketlake-test BUCKETLAKE_TEST_FULL=1

MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY \
	"$tools/minio/bin/minio" server --quiet --address "127.0.0.1:$port" \
	--certs-dir "$work/certs" "$work/data" >"$work/minio.log" 2>&1 &
minio_pid=$!

make_bucket() {
	curl --silent --fail --noproxy '*' --max-time 10 --output /dev/null --request PUT \
		--aws-sigv4 "aws:amz:$AWS_REGION:s3" --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
		--header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$AWS_ENDPOINT_URL/$BUCKETLAKE_TEST_BUCKET"
}
deadline=$((SECONDS + 60))
until make_bucket; do
	if ! kill -0 "$minio_pid" 2>/dev/null || ((SECONDS > deadline)); then
		echo "MinIO did not come up:" >&2
		cat "$work/minio.log" >&2
		exit 1
	fi
	sleep 0.2
done

if (($# > 0)); then
	"$@"
else
	# Side by side, as each of them waits for its servers much of the time.
	{
		go test -count=1 -timeout 30m -tags integration ./integration/...
		go test -count=1 -tags integration -run MinIO ./internal/tests/soak ./internal/tests/view
	} >"$work/go.log" 2>&1 &
	go_tests=$!
	status=0
	pytest integration || status=$?
	wait "$go_tests" || status=$?
	cat "$work/go.log"
	exit "$status"
fi
