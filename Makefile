PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
READY := .venv/.ready

export ORT_DISABLE_TELEMETRY := 1

.PHONY: study test test-all test-codeformer test-oldest lint export bench docs lab bundle scenarios examples outputs findings

study: $(INSTALLED)
	$(BIN)/tetra-study run

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal -m "not whole"

test-all: test
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal -m whole

# CodeFormer needs torchvision, and so a larger PyTorch, in an environment of its own.
test-codeformer:
	$(PYTHON) -m venv .venv/codeformer
	.venv/codeformer/bin/pip install --quiet torch==2.14.1 torchvision==0.29.1 pytest -e ".[codeformer]"
	.venv/codeformer/bin/pytest tests/test_mlsd.py

# The quick tests, with each requirement at its lower bound.
test-oldest:
	$(PYTHON) -m venv .venv/oldest
	sed -n 's/^ *\([a-z0-9_-]*\)\(\[.*\]\)*>=\([0-9.]*\).*/\1~=\3.0/p' settings.ini > .venv/oldest/bounds.txt
	.venv/oldest/bin/pip install --quiet -c .venv/oldest/bounds.txt -e ".[cluster,int8,dev]"
	OMP_NUM_THREADS=1 .venv/oldest/bin/pytest -n 2 --dist worksteal -m "not whole"

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

export: $(READY)
	$(BIN)/ruff format
	$(BIN)/nbdev-clean
	$(BIN)/nbdev-export

# bob.measure and pyeer need an old NumPy, so these two peers get an environment of their own.
bench: $(READY)
	$(BIN)/tetra-study data fetch lfw muct frll
	$(BIN)/tetra-study models arcface-mbf face-mesh
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet bob.measure==6.1.1 pyeer==0.5.6 "setuptools<80"
	$(BIN)/python -m benchmarks $(STAGES)

docs: $(READY)
	$(BIN)/python docs/site/build.py

lab: $(READY)
	$(BIN)/jupyter lab nbs

bundle: $(READY)
	$(BIN)/tetra-study data fetch lfw muct frll
	$(BIN)/tetra-study models arcface-mbf casia-mbf face-mesh dinov2
	$(BIN)/pip install --quiet --no-deps ubo-morph==1.0.0
	$(BIN)/tetra-study bundle -o data_manifests/bundle
	$(MAKE) scenarios

scenarios: $(READY)
	$(BIN)/tetra-study train --scenario guard -o data_manifests/scenarios/arcface-mbf-guard
	$(BIN)/tetra-study train --scenario original -o data_manifests/scenarios/arcface-mbf-original
	$(BIN)/tetra-study train --scenario original --backbone casia-mbf -o data_manifests/scenarios/casia-mbf-original

examples: $(READY)
	$(BIN)/tetra-study data fetch frll
	$(BIN)/python -c "from tetra_study.rebuild.example_faces import build_examples as build; import pathlib; build(pathlib.Path('data_manifests/examples'))"

outputs: export
	$(BIN)/python docs/site/outputs.py $(NOTEBOOKS)
	$(BIN)/nbdev-clean

findings: $(READY)
	$(BIN)/tetra-study run --full -o results/full
	gzip -9 -n < results/full/findings.csv > data_manifests/findings.csv.gz
	cp results/full/figures/findings-tradeoff.png docs

# On Linux, PyPI's PyTorch is a CUDA build of several GB. It is taken only with GPU=1.
$(INSTALLED): settings.ini setup.py constraints.txt
	$(PYTHON) -m venv .venv
ifneq ($(GPU),1)
	$(BIN)/pip install --quiet --retries 2 --no-deps -c constraints.txt --extra-index-url https://download.pytorch.org/whl/cpu torch
endif
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

$(READY): $(INSTALLED)
	$(BIN)/pip install --quiet -c constraints.txt -e ".[cluster,int8,dev]"
	touch $@
