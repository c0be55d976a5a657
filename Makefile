# Everything uses the release profile, so burn is built once.
CARGO_TARGET_DIR ?= target
PROGRAM = $(CARGO_TARGET_DIR)/release/cheap2rich
VENV = $(CARGO_TARGET_DIR)/venv
TORCH_DEVICE ?= cuda
GPU_SIZES ?= 64x384,4096x100,4096x384,4096x960,512x4800
DATA = $(or $(CHEAP2RICH_DATA),$(error set CHEAP2RICH_DATA to the folder that holds rde/ and pde/))
SWIFTSHADER ?= /usr/lib/chromium/vk_swiftshader_icd.json
# The tests that run shaders.
GPU_TESTS = ops:: gpu scheme:: solver:: ensemble:: corrections:: device
export CARGO_TARGET_DIR

.PHONY: demo build test swiftshader lint bench peers gpu-report

demo: build
	$(PROGRAM) demo

build:
	@sh scripts/setup.sh
	cargo build --release --locked

test:
	@sh scripts/setup.sh test
	cargo test --release --locked

# Chromium's software Vulkan driver shares no code with lavapipe.
swiftshader:
	@sh scripts/setup.sh swiftshader
	VK_ICD_FILENAMES=$(SWIFTSHADER) cargo test --release --locked --lib --test it -- ops:: devices:: solver:: ensemble::

lint: $(VENV)/linters
	@sh scripts/setup.sh
	cargo fmt --check
	cargo clippy --release --locked --all-targets -- -D warnings
	cargo clippy --release --locked --all-targets --no-default-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --release --locked --no-deps
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy --cache-dir $(CARGO_TARGET_DIR)/mypy

bench: build $(VENV)/linters
	cargo bench --locked --bench solver --bench inference --bench reconstruction --bench hot_fire --bench analysis --bench dispatches --bench radv
	$(VENV)/bin/python benches/jobs.py $(PROGRAM)
	$(VENV)/bin/python benches/convergence.py $(PROGRAM)

peers: build $(VENV)/peers
	$(VENV)/bin/python benches/peers/solver.py $(PROGRAM)
	$(VENV)/bin/python benches/peers/sweep.py $(PROGRAM)
	$(VENV)/bin/python benches/peers/training.py $(PROGRAM) $(DATA)/rde
	$(VENV)/bin/python benches/peers/cloud.py $(PROGRAM)
	$(VENV)/bin/python benches/peers/reading.py $(PROGRAM)
	$(VENV)/bin/python benches/peers/discovery.py $(PROGRAM) $(DATA)/pde

# Every adapter against the CPU reference, then the best one's speed beside JAX and PyTorch.
# JAX_EXTRA=cuda12 gives JAX the same card.
gpu-report: build $(VENV)/peers
	$(if $(JAX_EXTRA),$(VENV)/bin/pip install --quiet 'jax[$(JAX_EXTRA)]')
	$(PROGRAM) devices
	$(PROGRAM) devices --check
	cargo test --release --locked --lib --test it -- $(GPU_TESTS)
	$(VENV)/bin/python benches/peers/solver.py $(PROGRAM) --device gpu --work 1e11 --sizes $(GPU_SIZES) $(PEER_OPTIONS)
	$(VENV)/bin/python benches/peers/training.py $(PROGRAM) $(DATA)/rde --device gpu --torch-device $(TORCH_DEVICE)

# mypy reads the types of JAX and NumPy. PyTorch is gigabytes, so only the peers install it.
$(VENV)/linters:
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet ruff mypy jax numpy
	touch $@

$(VENV)/peers: benches/peers/requirements.txt $(VENV)/linters
	$(VENV)/bin/pip install --quiet -r $<
	touch $@
