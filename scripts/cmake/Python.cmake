# Sets SHARDWISE_WITH_PYTHON, and finds nanobind in the interpreter that the package is for.

string(TOUPPER "${SHARDWISE_PYTHON}" python_choice)
if(NOT python_choice MATCHES "^(AUTO|ON|OFF)$")
  message(FATAL_ERROR "SHARDWISE_PYTHON is '${SHARDWISE_PYTHON}'; it must be AUTO, ON or OFF.")
endif()
set(SHARDWISE_WITH_PYTHON OFF)
if(python_choice STREQUAL "OFF" OR (python_choice STREQUAL "AUTO" AND
   (NOT PROJECT_IS_TOP_LEVEL OR SHARDWISE_SANITIZE OR CMAKE_CROSSCOMPILING)))
  return()
endif()

find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind 3 CONFIG QUIET)
endif()
if(nanobind_FOUND)
  set(SHARDWISE_WITH_PYTHON ON)
  message(STATUS "Shardwise: with the Python package, for ${Python_EXECUTABLE}")
elseif(python_choice STREQUAL "AUTO")
  message(STATUS "Shardwise: no Python with its headers and nanobind, so that package is left out")
elseif(NOT Python_FOUND)
  shardwise_missing("Python 3.10 or later with its headers" python3-dev)
else()
  message(FATAL_ERROR "Shardwise needs nanobind 3: ${Python_EXECUTABLE} -m pip install nanobind")
endif()
