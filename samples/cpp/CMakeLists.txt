# A C++ program that links two fus programs. fus is needed only to build it.
#
#   cmake -S . -B build [-DFUS_TARGET=cuda] && cmake --build build && build/particles
cmake_minimum_required(VERSION 3.24)
project(particles CXX)

set(FUS_TARGET cpu CACHE STRING "Where the programs run: cpu, cuda or emu")
set(FUS_ARCH sm_90 CACHE STRING "The GPU's architecture")
find_program(FUS_PARSE fus-parse REQUIRED)
find_program(FUS_PLAN fus-plan REQUIRED)
find_program(FUS_GEN fus-gen REQUIRED)
find_program(GNU_MAKE NAMES gmake make REQUIRED)

# Makes NAME.fus a library called NAME, with the header NAME.h.
function(add_fus_library name)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.fus)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}.gen)
  set(out ${FUS_TARGET}-${FUS_ARCH})
  set(library ${folder}/${out}/lib${name}.so)
  add_custom_command(
    OUTPUT ${name}.dag.json
    DEPENDS ${source}
    DEPFILE ${name}.d
    COMMAND ${FUS_PARSE} ${source} -o ${name}.dag.json --depfile ${name}.d
    VERBATIM)
  # The generated Makefile knows each target's flags, so CMake need not.
  add_custom_command(
    OUTPUT ${library}
    DEPENDS ${name}.dag.json
    COMMAND ${FUS_PLAN} ${name}.dag.json --target ${FUS_TARGET} --arch ${FUS_ARCH} -o ${name}.plan.json
    COMMAND ${FUS_GEN} ${name}.dag.json ${name}.plan.json -o ${folder}
    COMMAND ${GNU_MAKE} -s -C ${folder} OUT=${out} ${out}/program.so
    COMMAND ${CMAKE_COMMAND} -E copy ${folder}/${out}/program.so ${library}
    VERBATIM)
  add_custom_target(build_${name} DEPENDS ${library})

  file(MAKE_DIRECTORY ${folder})
  add_library(${name} SHARED IMPORTED)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION ${library} IMPORTED_NO_SONAME TRUE INTERFACE_INCLUDE_DIRECTORIES ${folder})
  add_dependencies(${name} build_${name})
endfunction()

add_fus_library(drift)
add_fus_library(energy)

add_executable(particles main.cpp)
target_compile_features(particles PRIVATE cxx_std_17)
target_link_libraries(particles PRIVATE drift energy)
