#!/usr/bin/env bash
# Makes this report again: ./make.sh CORPUS
# CORPUS holds test.en, test.fr, test.domain and train/DOMAIN.{en,fr}.xz. The training set is the memory.
set -euo pipefail
corpus=$(realpath "$1")
cd "$(dirname "$0")"
memory=$(mktemp -d)
trap 'rm -r "$memory"' EXIT

for file in "$corpus"/train/*.en.xz; do
    xzcat "$file" >> "$memory/en"
    xzcat "${file%.en.xz}.fr.xz" >> "$memory/fr"
    xzcat "$file" | sed "s/.*/$(basename "$file" .en.xz)/" >> "$memory/domain"
done

data=(--src "$corpus/test.en" --ref "$corpus/test.fr" --results .)
levtprobe probe all "${data[@]}" --domains "$corpus/test.domain" \
    --memory-src "$memory/en" --memory-ref "$memory/fr" --memory-domains "$memory/domain" > /dev/null
levtprobe probe blame "${data[@]}" --against teacher -m levt -m levt-kd -m cmlm > /dev/null
levtprobe translate -m teacher -i "$corpus/test.en" -o "$memory/teacher.fr"
levtprobe probe post-edit "${data[@]}" --init "$memory/teacher.fr" > /dev/null
levtprobe probe layers "${data[@]}" > /dev/null
levtprobe probe attention-heads "${data[@]}" -m levt > /dev/null
levtprobe probe speed "${data[@]}" -m levt -m levt-kd -m cmlm -m teacher > /dev/null
levtprobe report --results . --latex
