from meme_models.cli import main

raise SystemExit(main())
