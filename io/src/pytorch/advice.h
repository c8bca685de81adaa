#pragma once

// Lines of Python that turn what cannot be read into what can.

namespace retape::detail {

inline constexpr const char* resave_advice =
    R"(save it again with torch.save(torch.load(path), "weights.pt"))";
inline constexpr const char* model_advice =
    R"(export its weights with torch.save(model.state_dict(), "weights.pt"))";
inline constexpr const char* part_advice =
    R"(take a part with torch.save(torch.load(path, weights_only=False)["model"], "weights.pt"))";
inline constexpr const char* script_advice =
    R"(export its weights with torch.save(torch.jit.load(path).state_dict(), "weights.pt"))";

}  // namespace retape::detail
