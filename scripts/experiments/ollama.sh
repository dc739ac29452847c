#!/usr/bin/env bash
# Serves SmolLM2's weights from a real Ollama on loopback, and asks them through it and through `lm:`.
#   scripts/experiments/ollama.sh WEIGHTS OUT
# WEIGHTS is a folder with SmolLM2-135M-Instruct's files. `ollama` must be on the path.
set -euo pipefail
weights=$(cd "$1" && pwd) out=$2
mkdir -p "$out"
out=$(cd "$out" && pwd)
export OLLAMA_NO_CLOUD=1 OLLAMA_HOST=127.0.0.1:11533 OLLAMA_MODELS=$out/models
HOME=$out ollama serve >"$out/server.log" 2>&1 &
trap "kill $!" EXIT
until ollama list >/dev/null 2>&1; do kill -0 $! && sleep 1 || exit 1; done

# The model's own chat template, which leaves a last turn of the assistant's open.
cat >"$out/Modelfile" <<END
FROM $weights
PARAMETER num_thread 1
TEMPLATE """<|im_start|>system
You are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>
<|im_start|>user
{{ .Prompt }}<|im_end|>
<|im_start|>assistant
{{ .Response }}"""
END
ollama create smol -f "$out/Modelfile" 2>>"$out/server.log"

teacher=openai:smol@http://$OLLAMA_HOST
python "$(dirname "$0")/check_labelling.py" server "$out" --teacher "$teacher" --weights "$weights"
jeva eval support --baseline "sorted:$teacher" --limit 4 --timed 0 --orders 1 --out "$out/results"
echo '["billing", "delivery"]' >"$out/options.json"
printf 'I was charged twice.\nWhere is my parcel?\n' |
  jeva label - --teacher "$teacher" --options "$out/options.json" --out "$out/labelled.jsonl"
