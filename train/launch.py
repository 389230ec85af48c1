"""Any gnbias command under Accelerate: `accelerate launch train/launch.py retrain EXPORT …`."""

from gnbias.cli.main import main

if __name__ == "__main__":
    main()
