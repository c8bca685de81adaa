#pragma once

// Lines of Python that turn what cannot be read into what can.

namespace retape::detail {

inline constexpr const char* model_advice =
    R"(export its weights with torch.save(model.state_dict(), "weights.pt"))";
inline constexpr const char* object_advice =
    "if you trust the file, torch.load(path, weights_only=False) reads it";
inline constexpr const char* dense_advice = "save its to_dense() or dequantize() from PyTorch";
inline constexpr const char* script_advice =
    R"(export its weights with torch.save(torch.jit.load(path).state_dict(), "weights.pt"))";
inline constexpr const char* program_advice =
    R"(export its weights with torch.save(torch.export.load(path).state_dict, "weights.pt"))";

}  // namespace retape::detail
