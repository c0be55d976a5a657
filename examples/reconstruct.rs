use cheap2rich::prelude::*;

fn main() -> Result<()> {
    let log = Source::new("log.csv").read_sensors(Some(&"0,50,170,260".parse()?))?;
    let analysis = Some(analyze(&log, &AnalyzeSettings::default())?);
    let model = train(&log, &TrainSettings { analysis, ..Default::default() }, &mut ())?;
    let ring = reconstruct(&model, &log, &ReconstructSettings::default(), &mut ())?;
    io::write_reconstruction(&Output::new("ring.h5")?, &ring)?;
    report(&[(&ring).into()], &ReportSettings::default())?.save(&Output::new("report.html")?)
}
