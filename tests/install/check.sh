#!/usr/bin/env bash
# Installs Kentroid as its users do, outside the checkout, and runs the main job. Needs uv.
# Each argument is PYTHON,VERSIONS,SOURCE, such as 3.13,lowest-direct,git.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH

uv build --quiet --out-dir dist "$root" # the sdist, and the wheel from that
requirement() {
    case $1 in
    wheel) echo "kentroid[dask] @ file://$(echo "$scratch"/dist/*.whl)" ;;
    git) echo "kentroid[dask] @ git+file://$root@$(git -C "$root" rev-parse HEAD)" ;;
    esac
}

for setting; do
    IFS=, read -r python versions source <<<"$setting"
    echo "== Python $python, $versions versions, from $source"
    cd "$(mktemp -d "$scratch/XXXX")"
    uv venv --quiet --python "$python" .venv
    install=(uv pip install --quiet --python .venv)
    # To uv, a package's own dependencies are not direct, so they go in first.
    "${install[@]}" --resolution "$versions" --only-binary :all: -r "$root/pyproject.toml" --extra dask
    "${install[@]}" "$(requirement "$source")"
    cp -R "$root/examples" .
    .venv/bin/python "$root/tests/install/main_job.py"
done
