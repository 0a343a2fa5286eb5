PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DATA := ../shared/data
PEER := $(VENV)/lmms-eval

.PHONY: demo test lint bench

demo: $(VENV)/.base
	$(BIN)/eyechart demo

test: $(VENV)/.test
	$(BIN)/pytest

lint: $(VENV)/.lint $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Hours on a CPU; `make bench-answers` runs one. docs/speed.md says which page holds each figure.
BENCHMARKS := answers gradient_step paper_a_study paper_b_study against_lmms_eval waiting levers \
	commands gpu corruptions severity defects defect_curves printed_text \
	attacks attacks_breaks attacks_encoder attacks_memory forced_choice strategy_grid visual_cot \
	defences served data_loading cider replies consistency intervals intervals_other_data engine workers \
	large_report photo_memory kills fuzz

bench: $(BENCHMARKS:%=bench-%)

bench-%: export OMP_NUM_THREADS ?= 1
bench-%: $(VENV)/.bench $(VENV)/.test $(VENV)/.peers
	$(BIN)/python benchmarks/$*.py $(ARGS)

bench-against_lmms_eval: ARGS = $(PEER)/bin/python
bench-replies: ARGS = $(VENV)/readers
bench-gpu: ARGS = $(if $(shell command -v nvidia-smi),,--tiny)
bench-photo_memory: ARGS = $(DATA)/coco_captions/images/000000020247.jpg
bench-corruptions bench-defects: ARGS = $(DATA)/coco_captions/images/000000020247.jpg
bench-attacks bench-attacks_encoder bench-attacks_memory: ARGS = $(DATA)/vqav2/samples.jsonl
bench-attacks_breaks: ARGS = $(foreach set,vqav2 okvqa cub,$(DATA)/$(set)/samples.jsonl)
bench-defences bench-forced_choice: ARGS = $(DATA)/vqav2/samples.jsonl
bench-strategy_grid: ARGS = $(DATA)/cub/samples.jsonl
bench-visual_cot: ARGS = $(DATA)/sroie/samples.jsonl

# imagecorruptions' own OpenCV would overwrite the headless one. lmms-eval fails on filelock 4.7.
$(VENV)/.peers: | $(BIN)/python
	$(BIN)/python -m pip install --quiet numba scikit-image
	$(BIN)/python -m pip install --quiet --no-deps imagecorruptions-imaug
	$(BIN)/python -m pip install --quiet --no-deps augraphy albumentations==2.0.8 albucore==0.0.24
	$(BIN)/python -m pip install --quiet scikit-learn simsimd stringzilla
	$(PYTHON) -m venv $(PEER)
	$(PEER)/bin/python -m pip install --quiet lmms-eval "filelock<3.21"
	$(BIN)/python -m pip install --quiet --no-deps --target $(VENV)/readers lmms-eval ms-vlmeval
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
