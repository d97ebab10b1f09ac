BIN := .venv/bin
RELEASE := e47687e
READY := .venv/.installed
PYTEST := $(BIN)/pytest --nbval-lax --nbval-current-env
STUDY_LESSONS := $(sort $(wildcard notebooks/00*.ipynb notebooks/2[89]*.ipynb notebooks/65*.ipynb notebooks/7*.ipynb \
	notebooks/8[456]*.ipynb notebooks/9[05]*.ipynb))
# Only test-all runs these: the first needs the transformers extra, and the second takes six minutes.
EXTRA_LESSONS := $(wildcard notebooks/87*.ipynb notebooks/92*.ipynb)
# These need none of the lessons of the other half, and even out the two.
STUDY_TESTS := tests/decoders/test_attention.py tests/course/test_lessons.py tests/test_pretrained.py \
	tests/cli/test_caption.py tests/evaluation/test_siglip_score.py tests/decoders/test_transformer.py \
	tests/decoders/test_release_numbers.py tests/decoders/test_copying.py tests/decoders/test_language.py \
	tests/report/test_report.py
# The lessons on JAX, PyTorch, Colab and Kaggle are half of the slow tests.
PLATFORM_TESTS := tests/slow/test_other_backends.py tests/slow/test_colab.py

.PHONY: setup demo lab test test-library test-studies test-all test-slow test-platforms test-answers test-extra-lessons lint check-gpu bench bench-size bench-course bench-captioner bench-commands pretrained outputs site assignments marks FORCE

# `make setup EXTRAS=gpu,parquet` adds those extras.
setup: $(READY)
ifdef EXTRAS
	sh tools/install.sh .venv --editable '.[$(EXTRAS)]'
endif

# Checked every time, since an upgrade of the system can change the Python under an environment.
# `make PYTHON=/path/to/python` chooses the interpreter of a new one.
.venv/pyvenv.cfg .venv-peers/pyvenv.cfg .venv-release/pyvenv.cfg: FORCE
	@PYTHON="$(PYTHON)" sh tools/make-venv.sh $(@D)

$(READY): requirements.txt pyproject.toml .venv/pyvenv.cfg
	sh tools/install.sh .venv --editable '.[test]'
	touch $@

demo: setup
	$(BIN)/caplib run

# JUPYTER_PREFER_ENV_PATH makes the kernel "python3" this environment's, whatever else is installed.
lab: setup
	PATH="$(CURDIR)/$(BIN):$$PATH" JUPYTER_PREFER_ENV_PATH=1 $(BIN)/jupyter lab --config tools/lab/config.py $(ARGS)

outputs: setup
	$(BIN)/python -m tools.store_outputs $(if $(DATA),--data "$(DATA)") $(ONLY)

site: setup
	$(BIN)/python -m pip install --quiet --constraint requirements.txt --editable '.[site]'
	$(BIN)/python -m sphinx -q -W -c docs/site -d build/doctrees . build/site

.venv/.marking: $(READY)
	$(BIN)/python -m pip install --quiet --constraint requirements.txt --editable '.[marking]'
	touch $@

assignments: .venv/.marking
	$(BIN)/python -m tools.assignments release "$(or $(OUT),build/assignments)"

# This runs the students' code with your rights. See docs/assignments.md.
marks: .venv/.marking
	$(BIN)/python -m tools.assignments mark "$(SUBMISSIONS)" "$(or $(OUT),build/marks)" $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Two halves side by side, each in a scratch CAPLIB_HOME. Tests that need a trained demo reuse the notebooks' work.
test: setup
	$(MAKE) --no-print-directory --jobs=2 test-library test-studies

test-library: lint
	$(PYTEST) $(filter-out $(STUDY_LESSONS) $(EXTRA_LESSONS),$(sort $(wildcard notebooks/*.ipynb))) tests $(addprefix --ignore=,$(STUDY_TESTS))

test-studies: setup
	$(PYTEST) $(STUDY_LESSONS) $(STUDY_TESTS) --doctest-modules caplib

test-all: lint
	$(BIN)/python -m pip install --quiet --constraint requirements.txt --editable '.[torch,transformers,arabic,parquet,site,serve,browser,marking,metrics-check]'
	$(MAKE) --no-print-directory --jobs=2 --keep-going test-slow test-platforms test-answers test-extra-lessons test-library test-studies

test-slow: setup
	$(PYTEST) -m slow tests $(addprefix --ignore=,tests/exercises $(PLATFORM_TESTS))

test-platforms: setup
	$(PYTEST) -m slow $(PLATFORM_TESTS)

# Every lesson once more, alone and with its worked answers. It takes as long as `make test`.
test-answers: setup
	$(PYTEST) -m slow tests/exercises

test-extra-lessons: setup
	$(PYTEST) $(EXTRA_LESSONS)

.venv-peers/.installed: benchmarks/requirements.txt requirements.txt .venv-peers/pyvenv.cfg
	.venv-peers/bin/python -m pip install --quiet --constraint requirements.txt --requirement $<
	touch $@

.venv-release/.$(RELEASE): .venv-release/pyvenv.cfg
	rm -rf .venv-release/source
	mkdir -p .venv-release/source
	git archive $(RELEASE) | tar -x -C .venv-release/source
	cd .venv-release/source && sh ../../tools/install.sh .. --editable .
	touch $@

# Run the benchmarks on an idle machine.
bench: setup .venv-peers/.installed .venv-release/.$(RELEASE)
	$(BIN)/python -m pip install --quiet --constraint requirements.txt --editable '.[transformers]'
	$(BIN)/python -m benchmarks.speed .venv-peers/bin/python .venv-release/bin/python "$(DATA)" $(ONLY)

# It checks the backend that caplib chooses, or the one in KERAS_BACKEND.
check-gpu: setup
	$(BIN)/python -m benchmarks.gpu

bench-size: setup
	$(BIN)/python -m benchmarks.size

bench-verdicts: setup
	$(BIN)/python -m benchmarks.verdicts

bench-course: setup
	$(BIN)/python -m benchmarks.course "$(DATA)"

bench-captioner: setup
	$(BIN)/python -m benchmarks.captioner "$(PHOTOS)"

bench-commands: setup
	$(BIN)/python -m benchmarks.commands "$(DATA)" $(ONLY)

pretrained: setup
	$(BIN)/python -m tools.ship_captioners "$(DATA)" $(ONLY)
