// The checker's memory on the chosen OpenCL device, for opencl_device.py.
#include "fus_opencl_machine.h"

using namespace fus;

extern "C" {

int fus_open() { return machine::open(); }
int fus_allocate(void** address, size_t bytes) { return machine::allocate(address, bytes); }
int fus_release(void* address) { return machine::release(address); }
int fus_argument(void** passed, void* at, size_t bytes) {
    return machine::argument(passed, at, bytes);
}
int fus_fill(void* to, size_t byte, size_t bytes) { return machine::fill(to, byte, bytes); }
int fus_copy(char* to, const char* from, size_t bytes) { return machine::copy(to, from, bytes); }
int fus_upload(void* to, const void* from, size_t bytes) {
    return machine::upload(to, from, bytes);
}
int fus_download(void* to, void* from, size_t bytes) { return machine::download(to, from, bytes); }
int fus_finish() { return machine::finish(); }
const char* fus_error_message(int error) { return host::error_message(error); }

const char* fus_device_name() {
    thread_local std::string name;
    return (name = host::name_of(host::device_of(machine::queue))).c_str();
}

}  // extern "C"
