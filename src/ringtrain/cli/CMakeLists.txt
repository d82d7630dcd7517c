target_sources(ringtrain PRIVATE
  bench_allreduce.cpp bench_scaling.cpp bench_train.cpp data_flags.cpp datagen.cpp doctor.cpp eval.cpp flags.cpp
  job_flags.cpp list.cpp program.cpp settings.cpp shared_flags.cpp submit.cpp tf_config.cpp train.cpp)
target_sources(ringtrain PRIVATE average.cpp bleu.cpp cloud_flags.cpp decode.cpp download.cpp
  export.cpp report.cpp
  retired_flags.cpp setting_hints.cpp trial_commands.cpp tune.cpp unread_hparams.cpp)
target_link_libraries(ringtrain PRIVATE CLI11::CLI11)

add_executable(ringtrain_program main.cpp)
target_link_libraries(ringtrain_program PRIVATE ringtrain)
set_target_properties(ringtrain_program PROPERTIES OUTPUT_NAME ringtrain)
