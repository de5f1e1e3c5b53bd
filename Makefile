# Sets fus up, tests it, and chains its stages for any .fus file. docs/make.md is the manual.
#
#   make demo              a sample through every stage, run and checked
#   make DIR/NAME.check    the same for DIR/NAME.fus; also .bench, .gen, .plan.json and .dag.json
#   make test              also test-long, test-gpu, lint, golden and bench

ROOT := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
ifeq ($(wildcard $(ROOT)/ir_schema),)
$(error make cannot take a space in this Makefile's path; use make -C 'ITS FOLDER' '/PATH/OF/THE GOAL')
endif
GPU_ARCH := $(shell nvidia-smi -i 0 --query-gpu=compute_cap --format=csv,noheader 2>/dev/null \
    | sed -n 's/^\([0-9]*\)\.\([0-9]\)$$/sm_\1\2/p')

PYTHON = python3
VENV = $(ROOT)/.venv
TARGET = $(if $(GPU_ARCH),cuda,cpu)
ARCH = $(if $(filter opencl,$(TARGET)),generic,$(or $(GPU_ARCH),sm_90))
STRATEGY = auto
DEFINES =
PLANNER = $(BIN)fus-plan --target $(TARGET) --arch $(ARCH) --strategy $(STRATEGY)
PYTEST_FLAGS =
BENCH_FLAGS =

MAKEFLAGS += --no-builtin-rules --no-print-directory
.PHONY: demo setup test test-long test-gpu lint golden bench FORCE

# The environment. With VENV= nothing is installed, and the tools come from PATH.

ifneq ($(VENV),)
BIN := $(VENV)/bin/
NVCC_EXTRA := $(if $(shell command -v nvcc),,nvcc)
export PATH := $(abspath $(VENV))/bin:$(PATH):$(abspath $(VENV))/cuda/bin
endif

# $(call installed,EXTRAS): the stamps that say that the environment has fus and those extras.
installed = $(if $(VENV),$(addprefix $(VENV)/.has-,fus $1))
PIP_INSTALL = $(BIN)python3 -m pip install --quiet --disable-pip-version-check --editable

demo: $(ROOT)/samples/kalman.check

setup: $(call installed,dev bench $(NVCC_EXTRA))

# Only from sys.path do the sources win over a folder called fus, such as a clone beside a script.
$(VENV)/.has-fus: $(ROOT)/pyproject.toml
	test -x $(BIN)python3 || $(PYTHON) -m venv $(VENV)
	$(PIP_INSTALL) $(ROOT)
	realpath $(addprefix $(ROOT)/,ir_schema compiler runtime) \
	    > "$$(echo $(VENV)/lib/python3*/site-packages)/fus-sources.pth"
	@touch $@

$(addprefix $(VENV)/.has-,dev bench cuda): $(VENV)/.has-%: $(VENV)/.has-fus
	$(PIP_INSTALL) '$(ROOT)[$*]'
	@touch $@

# The wheels put nvcc on no PATH, and its libraries in lib, though it looks in lib64.
$(VENV)/.has-nvcc: $(VENV)/.has-fus
	$(PIP_INSTALL) '$(ROOT)[nvcc]'
	cd $(VENV) && ln -sfn lib/python3*/site-packages/nvidia/cu13 cuda && ln -sfn lib cuda/lib64
	@touch $@

# Work on fus itself.

PYTEST = cd $(ROOT) && python3 -m pytest --numprocesses auto --dist worksteal $(PYTEST_FLAGS)

test: $(call installed,dev bench)
	$(PYTEST)

test-long: export FUS_RANDOM_EXAMPLES = 100
test-long: $(call installed,dev)
	$(PYTEST) tests/random_programs
	$(PYTEST) -m long

# The manual's examples for a GPU are benchmarks, which test-long runs.
test-gpu: $(call installed,dev $(NVCC_EXTRA) cuda)
	$(PYTEST) -m gpu --ignore tests/manual

lint: $(call installed,dev bench)
	cd $(ROOT) && ruff check && ruff format --check && mypy && lint-imports --no-logo

golden: $(call installed)
	cd $(ROOT)/tests && python3 -m golden.stages

bench: $(call installed,$(if $(filter cuda,$(TARGET)),$(NVCC_EXTRA) cuda))
	PYTHONPATH=$(ROOT)/samples$${PYTHONPATH:+:$$PYTHONPATH} $(BIN)python3 -m bench \
	    --target $(TARGET) $(BENCH_FLAGS)

# The stages: NAME.fus -> NAME.dag.json -> NAME.plan.json -> NAME.gen/ -> check or bench.

COMPILER := $(shell find $(ROOT)/compiler $(ROOT)/ir_schema -type f -not -name '*.pyc')
PLANNER_FILES = $(wildcard $(PLANNER) $(shell command -v $(firstword $(PLANNER))))
TOOLCHAIN = $(call installed,$(if $(filter cuda,$(TARGET)),$(NVCC_EXTRA)))
# An outside planner is not told TARGET, so unless that is given, the plan's own is built.
PLANNED = $(shell sed -n 's/^TARGET = //p' $(call its,.gen/Makefile))
BUILT = $(if $(filter file,$(origin TARGET)),$(PLANNED:cuda=$(if $(GPU_ARCH),cuda,emu)),$(TARGET))
# A device file's plan says itself what nvcc compiles for.
BUILD = TARGET=$(BUILT) $(addprefix ARCH=,$(filter sm_%,$(filter-out %.json,$(ARCH))))
MAKEOVERRIDES := $(filter-out ARCH=%,$(MAKEOVERRIDES))
PARSE = $(BIN)fus-parse $(addprefix -D ,$(DEFINES))

# A program's path may hold anything, so recipes quote it, and make's word functions never see it.
quoted = '$(subst ','\'',$1)'
its = $(call quoted,$*$1)

%.dag.json: %.fus .%.parse-command $(COMPILER) | $(call installed)
	$(PARSE) $(call its,.fus) -o $(call its,.dag.json) \
	    --depfile "$$(dirname $(call its))/.$$(basename $(call its,.uses))"

# An outside planner may fail halfway through its file, and make never deletes a precious one.
%.plan.json: %.dag.json .%.plan-command $(PLANNER_FILES)
	$(PLANNER) $(call its,.dag.json) -o $(call its,.plan.json) \
	    || { rm -f $(call its,.plan.json); false; }

%.gen/Makefile: %.dag.json %.plan.json
	$(BIN)fus-gen $(call its,.dag.json) $(call its,.plan.json) -o $(call its,.gen)
	@touch $(call its,.gen/Makefile)

%.gen: %.gen/Makefile ;

%.check: %.gen/Makefile FORCE | $(TOOLCHAIN)
	$(MAKE) -C $(call its,.gen) $(BUILD) check

%.bench: %.gen/Makefile FORCE | $(TOOLCHAIN)
	$(MAKE) -C $(call its,.gen) $(BUILD) bench

# Make sees only times, so each command is kept in a file that is rewritten when it differs.
# A .uses file spells paths as the last call did, so another folder or spelling differs too.
remember = @line=$(call quoted,$(CURDIR) $< $1) file=$(call quoted,$@); \
    [ "$$line" = "$$(cat -- "$$file" 2>/dev/null)" ] || printf '%s\n' "$$line" > "$$file"

.%.parse-command: %.fus FORCE
	$(call remember,$(PARSE))

.%.plan-command: %.fus FORCE
	$(call remember,$(PLANNER))

.PRECIOUS: %.dag.json %.plan.json %.gen/Makefile .%.parse-command .%.plan-command

# The goals come as one string, in which a space ends a goal only if it follows one of our endings.
SPACE := $() $()
GOALS := $(subst $(SPACE),?,$(MAKECMDGOALS))
$(foreach end,.json .gen .check .bench,$(eval GOALS := $$(subst $(end)?,$(end) ,$$(GOALS))))
-include $(addsuffix .*.uses,$(sort $(dir $(MAKECMDGOALS) $(GOALS))))
