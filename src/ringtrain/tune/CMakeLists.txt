target_sources(ringtrain PRIVATE
  controller.cpp curves.cpp failures.cpp local_runner.cpp sampler.cpp slurm_runner.cpp space.cpp study.cpp
  study_views.cpp tpe.cpp training_study.cpp trial_process.cpp tuning.cpp)
