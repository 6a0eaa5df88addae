#!/usr/bin/env bash
# Installs the committed project into a new environment, as a wheel and from a git URL, and uses it from empty folders.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"${PYTHON:-python3}" -m venv env
PATH="$work/env/bin:$PATH"
pip wheel --quiet --no-deps --wheel-dir dist "git+file://$root"

use() {
    mkdir "$work/$1" && cd "$work/$1"
    {
        stego demo
        stego encode --image stego-demo/cover.png --text "from $1"
        test "$(stego decode)" = "from $1"
        stego decode -o message
        stego encode --image stego-demo/cover.png --file message -o photo.jpg
        stego decode photo.jpg --into received
        cmp message received/message
        stego encode --image stego-demo/cover.png --text robust --robust -o chat.jpg
        test "$(stego decode chat.jpg)" = robust
        stego encode --image stego-demo/cover.png --text learned --model paper -o paper.png
        test "$(stego decode paper.png)" = learned
        stego hide --image stego.png --secret stego.png -o picture.png
        stego detect picture.png --json | grep '"stego": true'
        stego train-glsnet --steps 5 --seed 0
        stego detect --model glsnet-run picture.png
    } >output 2>notices || { cat output notices; exit 1; }
    # Only stego's own notices may reach the user.
    ours='No password|Easy to detect|This may be detected|The message survived|The mark may show|A robust mark|This model'
    ours+='|stego.png already holds|This is lossy|Using built-in|Training the|Left out'
    if grep -Ev "^($ours)" notices; then exit 1; fi
    echo "Installed from $1: works"
}

pip install --quiet --no-compile dist/*.whl
use wheel
pip install --quiet --no-deps --force-reinstall "git+file://$root"
use git
