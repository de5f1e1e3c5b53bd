# Written by fus-gen, which overwrites any change.
#   make check [ARGS="-n 1000 --misaligned"]   compares the kernels with the CPU reference
#   make bench [ARGS="-n 1000000"]             times them beside a copy of the same size
#
# TARGET=cuda needs nvcc and a GPU. TARGET=emu runs the same kernels on the CPU; add SANITIZE=1
# for AddressSanitizer and UndefinedBehaviorSanitizer.

TARGET = cuda
ARCH = sm_90
NVCC ?= nvcc
NVCCFLAGS ?= -O3 -lineinfo
CXXFLAGS ?= -O1

KERNELS = ./gram.cu
SUPPORT_HEADERS = fus_check.h fus_device.cuh fus_emu.h fus_hardware.cuh fus_host.h fus_math.h fus_numbers.h fus_types.h
HEADERS = ./gram.h $(SUPPORT_HEADERS)

COMPILE = $(CXX) -std=c++17 -fPIC -fno-strict-aliasing $(SANITIZERS) $(CXXFLAGS) -c

ifeq ($(TARGET),cuda)
  ifeq ($(SANITIZE),1)
    $(error SANITIZE=1 needs TARGET=emu; on a GPU, use compute-sanitizer)
  endif
  OUT = build/cuda-$(ARCH)
  COMPILE_HOST = $(NVCC) -std=c++17 -arch=$(ARCH) -Xcompiler -fPIC $(NVCCFLAGS) -c
  COMPILE_KERNELS = $(COMPILE_HOST)
  LINK = $(NVCC) -arch=$(ARCH) --no-device-link $(LDFLAGS)
else ifeq ($(TARGET),emu)
  OUT = build/emu
  ifeq ($(SANITIZE),1)
    OUT = build/emu-sanitized
    SANITIZERS = -g -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
  endif
  COMPILE_HOST = $(COMPILE) -DFUS_EMU
  COMPILE_KERNELS = $(COMPILE_HOST) -x c++
  LINK = $(CXX) $(SANITIZERS) $(LDFLAGS)
  EMULATOR = $(OUT)/fus_emu.o
else
  $(error TARGET is cuda or emu, not "$(TARGET)")
endif

PROGRAM = $(OUT)/kernels.o $(OUT)/host.o $(EMULATOR)
CHECKER = $(OUT)/fus_check.o $(OUT)/fus_draw.o

.SUFFIXES:
.DELETE_ON_ERROR:
.PHONY: all check bench clean

all: $(OUT)/check

check: $(OUT)/check
	$(OUT)/check $(ARGS)

bench: $(OUT)/check
	$(OUT)/check --bench $(ARGS)

clean:
	rm -rf build/cuda-* build/emu build/emu-sanitized

$(OUT)/check: $(PROGRAM) $(OUT)/check.o $(CHECKER) $(OUT)/fus_driver.o
	$(LINK) $^ -lpthread -o $@

# The functions of the header, and the checker's draw, reference and compare.
$(OUT)/program.so: $(PROGRAM)
	$(LINK) -shared $^ -o $@

$(OUT)/reference.so: $(OUT)/reference.o $(CHECKER)
	$(CXX) $(SANITIZERS) $(LDFLAGS) -shared $^ -lpthread -o $@

$(OUT)/kernels.o: $(KERNELS) $(HEADERS) | $(OUT)
	$(COMPILE_KERNELS) $(KERNELS) -o $@

$(OUT)/host.o $(OUT)/fus_driver.o: $(OUT)/%.o: %.cpp $(HEADERS) | $(OUT)
	$(COMPILE_HOST) $< -o $@

$(OUT)/check.o: check.cpp $(HEADERS) | $(OUT)
	$(COMPILE) $(if $(EMULATOR),-DFUS_EMU) $< -o $@

$(OUT)/reference.o: check.cpp $(HEADERS) | $(OUT)
	$(COMPILE) -DFUS_REFERENCE_ONLY $< -o $@

# These are the same for every program, and most of the time is spent in them.
$(OUT)/fus_emu.o $(CHECKER): $(OUT)/%.o: %.cpp $(SUPPORT_HEADERS) | $(OUT)
	$(COMPILE) -O2 $< -o $@

$(OUT):
	mkdir -p $@
