target_sources(ringtrain PRIVATE
  early_stopping.cpp evaluation.cpp input_pipeline.cpp metrics.cpp native_engine.cpp
  prediction_counts.cpp r_squared.cpp stop_vote.cpp straggler_watch.cpp trainer.cpp
  training_loop.cpp training_run.cpp
  output/checkpoint_saver.cpp output/folder_claim.cpp output/hypertune.cpp output/metrics_log.cpp
  output/output_folder.cpp output/progress.cpp output/run_record.cpp
  setup/dry_backend.cpp setup/experiment.cpp setup/initial_weights.cpp setup/memory_check.cpp
  setup/memory_estimate.cpp setup/run_hparams.cpp)
