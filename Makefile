# Each target does its own set-up: the pinned environment goes into .env/, the build into build/.
ENV := $(CURDIR)/.env/build
export PATH := $(ENV)/bin:$(PATH)

.PHONY: all demo test lint format bench clean configure

all: configure
	cmake --build build --target ergon_cli

demo: configure
	cmake --build build --target ergon_cli ergon_examples
	examples/demo.sh build/bin build/demo

test: configure
	cmake --build build
	ctest --preset pinned

lint: configure
	cmake --build build
	scripts/lint

format: .env/build.done
	scripts/lint --fix

# DATA is a folder of NAME.train.csv and NAME.test.csv files; without it only the kernel is timed.
bench: configure .env/jax.done .env/torch.done
	cmake --build build --target ergon_cli ergon_bench
	python bench/langevin.py
	$(if $(DATA),python bench/density.py "$(DATA)")

clean:
	rm -rf build

configure: build/build.ninja

build/build.ninja: .env/build.done CMakePresets.json
	cmake --preset pinned --fresh

.env/build.done: environment.yml
	scripts/create-environment $< "$(ENV)"
	touch $@

.env/%.done: bench/peers/%.yml
	scripts/create-environment $< "$(CURDIR)/.env/$*"
	touch $@
