#pragma once

// All of Graft but the rule language, which is <graft/pattern.hpp>.
#include <graft/data/samples.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/ir/print.hpp>
#include <graft/measure/compare.hpp>
#include <graft/onnx/load.hpp>
#include <graft/onnx/opset.hpp>
#include <graft/onnx/save.hpp>
#include <graft/optimize.hpp>
#include <graft/quantize.hpp>
#include <graft/simd/isa.hpp>
