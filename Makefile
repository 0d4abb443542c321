# Each target does its own set-up: the pinned environment goes into .env/, the build into build/.
ENV := $(CURDIR)/.env/build
export PATH := $(ENV)/bin:$(PATH)

.PHONY: all demo python test seeds lint format sanitize package conda bench clean configure

all: configure
	cmake --build build --target ergon_cli

demo: configure
	cmake --build build --target ergon_cli example_torchscript
	examples/demo.sh build/bin build/demo

# pip builds only the binding here, on the libraries that are in build/ already.
python: all .env/python.done
	cmake --install build --prefix build/python/libraries --component development >/dev/null
	CXX=$(ENV)/bin/clang++ .env/python/bin/python -m pip install --quiet --no-build-isolation --no-deps \
	  --no-index --root-user-action=ignore . -Cbuild-dir=build/python/binding \
	  -Ccmake.define.ergon_ROOT=$(CURDIR)/build/python/libraries \
	  -Ccmake.define.CMAKE_EXPORT_COMPILE_COMMANDS=ON -Ccmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON

test: python .env/onnxruntime.done
	cmake --build build
	ctest --preset pinned

# Another processor trains other weights, as another seed does. No test may depend on either.
seeds: test
	for seed in 1 2 3 4 5; do ERGON_TEST_SEED=$$seed ctest --preset pinned || exit; done
	ctest --preset avx2

lint: python
	cmake --build build
	scripts/lint

format: .env/build.done
	scripts/lint --fix

sanitize: .env/build.done .env/onnxruntime.done
	for preset in address undefined thread; do \
	  cmake --preset $$preset && cmake --build --preset $$preset && ctest --preset $$preset || exit; \
	done

package: all
	cmake --build build --target package

conda: .env/rattler.done
	.env/rattler/bin/rattler-build build --recipe packaging/recipe.yaml --channel conda-forge --output-dir .env/conda

# docs/benchmarks.md says what DATA holds. Without it, only generated data is used.
bench: PYTHON := .env/torch/bin/python
bench: FASHION ?= /usr/share/datasets/fashion-mnist
bench: python .env/boosting.done .env/jax.done .env/sbi.done .env/torch.done
	cmake --build build --target ergon_cli ergon_bench
	$(PYTHON) bench/speed.py
	.env/jax/bin/python bench/nuts.py
	$(PYTHON) bench/modes.py
	$(PYTHON) bench/scaling.py
	$(PYTHON) bench/generated.py
	$(PYTHON) bench/live.py
	$(PYTHON) bench/conditional.py
ifdef DATA
	$(PYTHON) bench/density.py "$(DATA)/density" build/likelihood.png
	$(PYTHON) bench/commands.py "$(DATA)"
	.env/python/bin/python bench/python.py "$(DATA)/density/magic.train.csv"
	$(PYTHON) bench/ranks.py "$(DATA)/density/magic"
	$(PYTHON) bench/patches.py "$(DATA)/images/train400" "$(DATA)/images/bsd68"
	$(PYTHON) bench/header.py "$(DATA)"/density/*.train.csv
	$(PYTHON) bench/imputation.py "$(DATA)/density" magic wine-white
	$(PYTHON) bench/anomaly.py "$(DATA)"/adbench/*.npz
	$(PYTHON) bench/logs.py "$(DATA)/logs"
	$(PYTHON) bench/paging.py "$(DATA)/logs"
	$(PYTHON) bench/mixed.py "$(DATA)/mixed"
	$(PYTHON) bench/mixed.py "$(DATA)/business" --labels income churn
	.env/boosting/bin/python bench/prediction.py "$(DATA)"
	$(PYTHON) bench/two_moons.py $(foreach part,train reference,"$(DATA)/posteriors/two-moons.$(part).csv.gz")
	$(PYTHON) bench/effort.py "$(DATA)/adbench"
	for penalty in "0 1" "1 1"; do $(PYTHON) bench/crf.py --penalty $$penalty \
	  $(foreach part,train test,"$(DATA)/sequences/conll2000.$(part).crfsuite.gz") || exit; done
	$(PYTHON) bench/correction.py "$(DATA)/density/magic"
	$(PYTHON) bench/objectives.py "$(DATA)/density/magic"
	build/bin/ergon train "$(DATA)/images/train400" -o build/prior.pt
	$(PYTHON) bench/restoration.py build/prior.pt "$(DATA)/images/bsd68"
	$(PYTHON) bench/restoration.py build/prior.pt "$(DATA)/images/bsd68" --first 68 --problems noise25 --alone
	$(PYTHON) bench/megapixels.py build/prior.pt "$(DATA)/images/bsd68"
	build/bin/ergon train "$(DATA)/images/train400" -o build/contrastive.pt --objective contrastive
	$(PYTHON) bench/restoration.py build/contrastive.pt "$(DATA)/images/bsd68" --first 68 --problems noise25 --alone
	build/bin/ergon train "$(DATA)/images/brains/train" -o build/brains.pt --threads 1 --time-limit 600
	$(PYTHON) bench/scans.py build/brains.pt "$(DATA)/images/brains"
	for objective in contrastive denoising; do build/bin/ergon train "$(FASHION)/train-images-idx3-ubyte.gz" \
	  -o build/$$objective.pt --threads 1 --time-limit 420 --objective $$objective || exit; done
	$(PYTHON) bench/generation.py "$(FASHION)" build/contrastive.pt build/denoising.pt --completions 200 \
	  --digits "$(DATA)/images/mnist_5k.csv.gz"
	$(PYTHON) bench/posteriors.py "$(DATA)/density/wine-white.train.csv" "$(DATA)/images/bsd68" build/prior.pt
endif

clean:
	rm -rf build

configure: build/build.ninja

build/build.ninja: .env/build.done CMakePresets.json
	cmake --preset pinned --fresh

.env/build.done: environment.yml
	scripts/create-environment $< "$(ENV)"
	touch $@

.env/python.done: environment.yml python/environment.yml
	scripts/create-environment $< "$(CURDIR)/.env/python" python/environment.yml
	touch $@

vpath %.yml bench/peers packaging tests
.env/%.done: %.yml
	scripts/create-environment $< "$(CURDIR)/.env/$*"
	touch $@
