#pragma once

// ONNX models in and out. A program that includes this links retape::onnx.

#include "retape/onnx/model.h"
#include "retape/onnx/save.h"
#include "retape/retape.h"
