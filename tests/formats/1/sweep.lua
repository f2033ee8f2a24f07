bench.register {
  "sweep",
  bench.option.is_cpu_only(),
  bench.option.rounds(2),
  bench.option.criterion_param_int64("target-samples", 10),
  bench.axis.string("Outcome", { "ok", "skipped", "failed" }),
  function(state)
    io.open("ran", "w"):close()
    assert(state.axes.Outcome ~= "failed", "on purpose")
    if state.axes.Outcome == "skipped" then state:skip "on purpose" end
    state:add_summary("Share", 0.25)
    state:exec(function() end)
  end,
}
