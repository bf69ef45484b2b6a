// The build compiles these once for the whole operator layer; they are most of each file's cost.
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>
