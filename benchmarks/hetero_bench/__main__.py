from hetero_bench.cli import main

main()
